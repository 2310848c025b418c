-- From entries of the index to their monitors.

local function ids_of(entries)
  local ids, find, sub = {}, string.find, string.sub
  for position = 1, #entries do
    local entry = entries[position]
    ids[position] = sub(entry, find(entry, '\1', 1, true) + 1)
  end
  return ids
end

-- For each of the monitors, how many of `tags` it has.
local function count_tags(ids, tags)
  local wanted, known, counts = {}, {}, {}
  for _, tag in ipairs(tags) do wanted[tag] = 1 end
  for position, record in ipairs(call_with('HMGET', K.monitors, ids)) do
    local from = string.find(record or '', '\n', 1, true)
    local to = from and string.find(record, '\n', from + 1, true)
    local own = to and string.sub(record, from + 1, to - 1) or ''
    if not known[own] then
      known[own] = 0
      for tag in string.gmatch(own, '[^,]+') do known[own] = known[own] + (wanted[tag] or 0) end
    end
    counts[position] = known[own]
  end
  return counts
end
