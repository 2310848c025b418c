#!lua flags=allow-oom
-- A mark that all notifiers learn while Redis is well, so that they give its next outage the same id.
-- ARGV: a mark that an outage has used up, or ''
-- Result: the mark

require_store()
local mark = redis.call('HGET', K.meta, 'outage')
if not mark or mark == ARGV[2] then
  mark = digits(now)
  redis.call('HSET', K.meta, 'outage', mark)
end
return mark
