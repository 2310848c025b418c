#!lua flags=allow-oom
-- Takes, keeps or ends a turn at work that two processes should not do at once.
-- ARGV: the turn's key, who asks, for how many milliseconds (0 ends it)
-- Result: 1, or 0 if it is another's turn

local holder = redis.call('GET', ARGV[2])
if holder and holder ~= ARGV[3] then return 0 end
if ARGV[4] == '0' then redis.call('DEL', ARGV[2]) else redis.call('SET', ARGV[2], ARGV[3], 'PX', ARGV[4]) end
return 1
