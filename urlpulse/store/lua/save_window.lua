#!lua
-- Stores a maintenance window, or if it is '', removes it. With a `past`, which is kept beside it, this is a
-- change to a window that must still be there.
-- Result: 1 if it was there before
-- uses: windows

require_store()
local existed = redis.call('HEXISTS', K.maintenance, id)
if past ~= '' then
  if existed == 0 then return 0 end
  redis.call('HSET', K.maintenance, past_id, past)
end
if window == '' then redis.call('HDEL', K.maintenance, id) else redis.call('HSET', K.maintenance, id, window) end
note_windows_changed()
return existed
