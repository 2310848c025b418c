#!lua flags=no-writes
-- Result: how many monitors mark_stale.lua has yet to look at

local from = '(' .. (redis.call('HGET', K.meta, 'reviewed') or '0')
return redis.call('ZCOUNT', K.due, from, digits(now - OVERDUE_MS))
  + redis.call('ZCOUNT', K.watch, '-inf', '(' .. digits(now))
