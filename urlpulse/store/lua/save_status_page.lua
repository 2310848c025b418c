#!lua
-- Replaces the page at `address` by `page` at `new_address`, if it still is `old`. '' stands for no page.
-- Result: 'saved', 'changed' (by another meanwhile), 'taken' or 'full'

require_store()
if (redis.call('HGET', K.status_pages, address) or '') ~= old then return 'changed' end
if new_address ~= address and redis.call('HEXISTS', K.status_pages, new_address) == 1 then return 'taken' end
if old == '' and address ~= default then
  local others = redis.call('HLEN', K.status_pages) - redis.call('HEXISTS', K.status_pages, default)
  if others >= limit then return 'full' end
end
if page ~= '' then redis.call('HSET', K.status_pages, new_address, page) end
if page == '' or new_address ~= address then redis.call('HDEL', K.status_pages, address) end
return 'saved'
