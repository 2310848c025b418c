#!lua flags=no-writes
-- Counts the monitors that name each location, unless more than `limit` monitors would have to be read.
-- Result: {location, count} for each, or nothing
-- uses: locations

if redis.call('HLEN', K.placements) > limit then return nil end
local entries, rows, found = redis.call('HGETALL', K.placements), {}, {}
for position = 1, #entries, 2 do
  local p = split(PLACEMENT, entries[position + 1])
  -- One that a source removed keeps its placement, with its past.
  if p and redis.call('HEXISTS', K.monitors, entries[position]) == 1 then
    for _, name in ipairs(names_in(p.named)) do
      if not rows[name] then
        rows[name] = {name, 0}
        found[#found + 1] = rows[name]
      end
      rows[name][2] = rows[name][2] + 1
    end
  end
end
return found
