#!lua
-- Stores or removes a maintenance window. Every shard holds all windows, and a version by which
-- a worker sees, as it claims a task, that they have changed.
-- ARGV: the key of the windows, a window's id, and the window as JSON or '' to remove it
-- Result: 1 if it was there before

require_store()
local existed = redis.call('HEXISTS', ARGV[2], ARGV[3])
if ARGV[4] == '' then redis.call('HDEL', ARGV[2], ARGV[3]) else redis.call('HSET', ARGV[2], ARGV[3], ARGV[4]) end
redis.call('HSET', K.meta, 'maintenance', digits(max(now_us, (tonumber(meta[4]) or 0) + 1)))
return existed
