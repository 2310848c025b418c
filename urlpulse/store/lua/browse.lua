#!lua flags=no-writes
-- Reads ranges of the index at one moment.
-- ARGV: the most entries wanted of each range, text that they must hold (or ''), where in an entry to look
--       for it, and then each range's start and end
-- Result: for each range its entries, and the last entry looked at if the search has further to go

local SEARCH_STEP = 5000  -- a few milliseconds
local limit, text, offset, reply = tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4]), {}

for position = 5, #ARGV, 2 do
  local entries = redis.call('ZRANGE', K.index, ARGV[position], ARGV[position + 1], 'BYLEX',
    'LIMIT', '0', text == '' and limit or SEARCH_STEP)
  local found = {}
  for _, entry in ipairs(entries) do
    if #found < limit and string.find(entry, text, offset, true) then found[#found + 1] = entry end
  end
  reply[#reply + 1] = {found, #found < limit and entries[SEARCH_STEP] or false}
end
return reply
