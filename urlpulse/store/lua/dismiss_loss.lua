#!lua flags=allow-oom
-- Records how many of a channel's lost alerts someone has taken note of.

if redis.call('SISMEMBER', K.channels, name) == 0 then return end
local key = K.channel .. name
redis.call('HSET', key, 'dismissed', digits(max(count, tonumber(redis.call('HGET', key, 'dismissed')) or 0)))
