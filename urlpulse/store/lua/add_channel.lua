#!lua
-- Stores a channel, or replaces it. A new one's backlog begins at `start`, whenever a notifier comes.
-- Result: 'added', 'changed', 'taken', 'exists' or 'full'
-- uses: channels

require_store()
if named_by_flag(name, lease) then return 'taken' end
local exists = redis.call('HEXISTS', K.stored_channels, name) == 1
if not may_replace and (exists or redis.call('SISMEMBER', K.channels, name) == 1) then return 'exists' end
if not exists and redis.call('HLEN', K.stored_channels) >= limit then return 'full' end
redis.call('HSET', K.stored_channels, name, definition)

local key = K.channel .. name
redis.call('SADD', K.channels, name)
redis.call('HSETNX', key, 'done', start)
redis.call('HSETNX', key, 'seen_at', digits(now - lease))
redis.call('HDEL', key, 'notice_at')
return exists and 'changed' or 'added'
