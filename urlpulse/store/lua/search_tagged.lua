#!lua flags=no-writes
-- Finds what search_timeline.lua would, from the incidents of the few monitors in a range of the index.
-- Result: at least the `limit` nearest as member, score, member, ..., in no order
-- uses: timeline_search

local ids = search.open and {} or redis.call('HKEYS', K.removed)
for _, entry in ipairs(redis.call('ZRANGE', K.index, start, stop, 'BYLEX')) do
  ids[#ids + 1] = string.match(entry, '.*\1(.*)')
end

local sign = search.backwards and 1 or -1  -- an end times this grows as the search goes on
local found, farthest = {}, math.huge

local function is_ahead(ended, member)
  if after_member == '' then return true end
  if ended ~= after_end then return sign * ended > sign * after_end end
  return member ~= after_member and sorts_before(after_member, member) == search.backwards
end

local function keep_nearest()
  table.sort(found, function(a, b) return sign * a.ended < sign * b.ended end)
  farthest = sign * found[limit].ended
  while sign * found[#found].ended > farthest do found[#found] = nil end
end

local function gather(id)
  -- An `Incident` starts with these two fields. Only the first can be open, and the rest end ever earlier.
  for began, ended in string.gmatch(redis.call('HGET', K.incidents, id) or '', '(%d+)\t(%d+)\t[^\n]*') do
    ended = tonumber(ended)
    local is_too_far = sign * ended > farthest
    if ended > 0 and (search.open or ended < search.since or (is_too_far and not search.backwards)) then return end
    if (ended == 0) == search.open and not is_too_far and tonumber(began) < search.before then
      local member = id .. ' ' .. began
      if is_ahead(ended, member) then found[#found + 1] = {member = member, ended = ended} end
    end
  end
end

local room = 2 * limit
for _, id in ipairs(ids) do
  if has_tags(id, search.tags) then gather(id) end
  if #found > room then
    keep_nearest()
    room = #found + limit
  end
end

local reply = {}
for _, each in ipairs(found) do append(reply, each.member, search.open and 'inf' or digits(each.ended)) end
return reply
