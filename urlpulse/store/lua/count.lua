#!lua flags=no-writes
-- Counts monitors by state.
-- ARGV: a tag, or '' for all
-- Result: the counts in the index's order of states

local counts = {}
for rank = 0, 4 do
  counts[rank + 1] = redis.call('ZLEXCOUNT', K.index, '[' .. ARGV[2] .. '\0' .. rank, '(' .. ARGV[2] .. '\0' .. rank + 1)
end
return counts
