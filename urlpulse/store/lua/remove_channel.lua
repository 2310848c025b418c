#!lua flags=allow-oom
-- Forgets a channel, unless a notifier delivers to it.
-- ARGV: its name, and for how many milliseconds no notifier must have named it
-- Result: 'removed', 'attended' or 'unknown'
-- uses: channels

if redis.call('SISMEMBER', K.channels, ARGV[2]) == 0 then return 'unknown' end
if now - (tonumber(redis.call('HGET', K.channel .. ARGV[2], 'seen_at')) or 0) < tonumber(ARGV[3]) then return 'attended' end
forget_channel(ARGV[2])
return 'removed'
