#!lua flags=allow-oom
-- A process says that it is alive, or that it is leaving.
-- ARGV: its name, for how many milliseconds (0: it leaves), its location, '1' if it takes checks, its details as JSON
-- Result: address, monitor id, address, ... for its failures that others have overturned since its last call

local name, location = ARGV[2], ARGV[4]
if ARGV[3] == '0' then
  redis.call('HDEL', K.processes, name)
  return {}
end

require_store()
local entry = digits(now + ARGV[3]) .. '\n' .. (ARGV[5] == '1' and location or '') .. '\n' .. ARGV[6]
if redis.call('HSET', K.processes, name, entry) == 1 then
  -- Only a newcomer makes the hash grow, so it is the one to clear out the dead.
  local entries = redis.call('HGETALL', K.processes)
  for position = 1, #entries, 2 do
    if (tonumber(string.match(entries[position + 1], '^%d+')) or 0) < now then
      redis.call('HDEL', K.processes, entries[position])
    end
  end
end

local reporter = redis.call('HGET', K.reporters, name .. '\n' .. location)
if not reporter then return {} end
local overturned = redis.call('HGETALL', K.overturned .. reporter)
if #overturned > 0 then redis.call('DEL', K.overturned .. reporter) end
return overturned
