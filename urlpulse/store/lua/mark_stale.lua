#!lua flags=allow-oom
-- Moves monitors whose last verdict has grown too old to `stale` in the index. Readers run it too,
-- so that lists and counts are right with every process dead.
-- ARGV: the most to move
-- Result: how many are left to move
-- uses: live index

local ids = redis.call('ZRANGE', K.fresh, '-inf', '(' .. digits(now), 'BYSCORE', 'LIMIT', '0', ARGV[2])
if #ids == 0 then return 0 end

for position, bytes in ipairs(call_with('HMGET', K.live, ids)) do
  local m = decode_live(ids[position], bytes)
  if m and (m.state == UP or m.state == PENDING) and not m.stale then
    m.stale = true
    index_move(m, m.state)
    redis.call('HSET', K.live, m.id, encode_live(m))
  end
end
call_with('ZREM', K.fresh, ids)
return redis.call('ZCOUNT', K.fresh, '-inf', '(' .. digits(now))
