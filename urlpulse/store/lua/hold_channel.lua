#!lua flags=allow-oom
-- Takes, keeps or ends the lease under which one notifier at a time delivers to a channel.
-- ARGV: the channel's name, who asks, for how many milliseconds (0 ends it), its kind and tags, and the
--       version of its progress that the caller has
-- Result: nothing if another holds it; else now and the version, and if that differs from the caller's,
--         for how long another holder has been silent, the positions that the channel is done with and its progress

local name, asker, lease = ARGV[2], ARGV[3], tonumber(ARGV[4])
local key = K.channel .. name
local holder, held_until, version, seen =
  unpack(redis.call('HMGET', key, 'holder', 'held_until', 'version', 'seen_at'))
if holder ~= asker and (lease == 0 or (tonumber(held_until) or 0) > now) then return nil end
if lease == 0 then
  redis.call('HDEL', key, 'holder', 'held_until')
  return nil
end

require_store()
redis.call('SADD', K.channels, name)
redis.call('HDEL', key, 'notice_at')
version = version or digits(now_us)
redis.call('HSET', key, 'holder', asker, 'held_until', digits(now + lease), 'seen_at', digits(now),
  'kind', ARGV[5], 'tags', ARGV[6], 'version', version)
if version == ARGV[7] then return {now, version} end
local silence = holder ~= asker and now - (tonumber(seen) or now) or 0
return {now, version, silence, unpack(redis.call('HMGET', key, 'done', 'progress'))}
