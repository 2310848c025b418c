#!lua flags=allow-oom
-- Records a channel's progress and its open alerts, all at once, if nobody else has meanwhile.
-- ARGV: the channel's name, its holder, the version that was read, the positions that it is done with,
--       its progress, events lost, 'sent' or 'failed' or '', the error,
--       and changes to its open alerts as JSON: alert id to record, or to '' when it has ended
-- Result: the new version, or nothing

local key, alerts = K.channel .. ARGV[2], K.alerts .. ARGV[2]
local holder, version = unpack(redis.call('HMGET', key, 'holder', 'version'))
if holder ~= ARGV[3] or version ~= ARGV[4] then return nil end

for alert, record in pairs(cjson.decode(ARGV[10])) do
  if record == '' then redis.call('HDEL', alerts, alert) else redis.call('HSET', alerts, alert, record) end
end
version = digits(max(now_us, (tonumber(version) or 0) + 1))
redis.call('HSET', key, 'version', version, 'done', ARGV[5], 'progress', ARGV[6])
if ARGV[7] ~= '0' then redis.call('HINCRBY', key, 'dropped', ARGV[7]) end
if ARGV[8] == 'sent' then redis.call('HSET', key, 'success_at', digits(now), 'failing', '') end
if ARGV[8] == 'failed' then redis.call('HSET', key, 'error_at', digits(now), 'error', ARGV[9], 'failing', '1') end
return version
