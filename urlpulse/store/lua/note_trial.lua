#!lua flags=allow-oom
-- Records how a test message to a known channel went. One that arrives clears only the failure of another.

if redis.call('SISMEMBER', K.channels, name) + redis.call('HEXISTS', K.stored_channels, name) == 0 then return end
local key = K.channel .. name
local failing = redis.call('HGET', key, 'failing')
if failure ~= '' then
  redis.call('HSET', key, 'error_at', digits(now), 'error', failure, 'failing', failing == '1' and '1' or 'test')
elseif failing == 'test' then
  redis.call('HSET', key, 'failing', '')
end
