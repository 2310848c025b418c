#!lua flags=no-writes
-- Result: now, and for each channel its name and those fields of its record that `status` shows

local channels = {}
for _, name in ipairs(redis.call('SMEMBERS', K.channels)) do
  channels[#channels + 1] = {name, redis.call('HMGET', K.channel .. name,
    'kind', 'tags', 'done', 'dropped', 'error', 'failing', 'seen_at', 'success_at', 'error_at')}
end
return {now, channels}
