#!lua flags=allow-oom
-- Notes that a login has ended. Its field is `<right>:<id>`, and holds the second at which it would have run out.
-- Past `limit` of one right, the oldest gives way to the field `<right>`, which ends every login up to its time.

require_store()
redis.call('HSET', K.logins, right .. ':' .. id, digits(ends))

local flat = redis.call('HGETALL', K.logins)
local count, oldest, oldest_ends, all_until = 0, nil, math.huge, 0
for at = 1, #flat, 2 do
  local field, value = flat[at], tonumber(flat[at + 1])
  if field == right then
    all_until = value
  elseif string.sub(field, 1, #right + 1) == right .. ':' then
    count = count + 1
    if value < oldest_ends then oldest, oldest_ends = field, value end
  end
end
if count > limit then
  redis.call('HSET', K.logins, right, digits(max(all_until, oldest_ends)))
  redis.call('HDEL', K.logins, oldest)
end
