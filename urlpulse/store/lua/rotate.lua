#!lua flags=allow-oom
-- Turns the ring. It is the user's key, on any node of a Cluster, so this script runs without the prelude.
-- KEYS: the ring
-- ARGV: the most entries to turn, and the most bytes to give of each
-- Result: the ring's length, and the entries met

local MOST_BYTES = 1048576
local length, met, bytes = redis.call('LLEN', KEYS[1]), {}, 0
while #met < math.min(length, tonumber(ARGV[1])) and bytes < MOST_BYTES do
  local entry = redis.call('RPOPLPUSH', KEYS[1], KEYS[1])
  met[#met + 1], bytes = string.sub(entry, 1, ARGV[2]), bytes + #entry
end
return {length, met}
