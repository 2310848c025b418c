#!lua flags=no-writes
-- Reads monitors at one moment.
-- ARGV: the hashes to read, by name and separated by spaces, then the ids
-- Result: now, and for each hash its values

local ids, reply = {unpack(ARGV, 3)}, {now}
for name in string.gmatch(ARGV[2], '%S+') do reply[#reply + 1] = call_with('HMGET', K[name], ids) end
return reply
