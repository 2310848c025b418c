#!lua flags=allow-oom
-- Opens or ends one of the fleet's own alerts, unless that is done already.
-- ARGV: 'stalled' or 'recovered', what is stalled, its cause, a sentence, and when the trouble began
-- Result: 1 if it made an event
-- uses: events

require_store()
local kind, what, since = ARGV[2], ARGV[3], redis.call('HGET', K.stalls, ARGV[3])
if kind == 'stalled' then
  if since then return 0 end
  since = ARGV[6]
  redis.call('HSET', K.stalls, what, since)
else
  if not since then return 0 end
  redis.call('HDEL', K.stalls, what)
end
redis.call('XADD', K.events, 'MAXLEN', '~', EVENTS_KEPT, '*', 'type', kind, 'at', digits(now),
  'alert', 'fleet:' .. what .. '-' .. since, 'since', since, 'cause', ARGV[4], 'detail', ARGV[5])
return 1
