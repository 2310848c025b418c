#!lua
-- Gives monitors the past that an export holds. One with a past of its own keeps that instead.
-- Result: the ids that were left as they were
-- uses: index history incidents reporters

local numbers = {}

local function renumbered(recent, reporters)
  local entries = {}
  for start = 1, #recent, RECENT_SIZE do
    local entry = unpack_recent(string.sub(recent, start, start + RECENT_SIZE - 1))
    local reporter = reporters[entry.reporter]
    if reporter and not numbers[reporter] then numbers[reporter] = reporter_number(reporter) end
    entry.reporter = reporter and numbers[reporter] or 0
    entries[#entries + 1] = pack_recent(entry)
  end
  return table.concat(entries)
end

-- The few checks that a running fleet has made since an import was interrupted are no past to keep.
local function has_own_past(m, exported_at)
  if redis.call('HEXISTS', K.history, m.id) + redis.call('HEXISTS', K.incidents, m.id) > 0 then return true end
  if m.recent == '' then return false end
  local oldest = unpack_recent(string.sub(m.recent, -RECENT_SIZE)).second
  return #m.recent == RECENT_KEPT * RECENT_SIZE or oldest < floor(exported_at / 1000)
end

local function restore(present, past)
  local id, exported_at = past.id, past.exported_at
  local m = decode_live(id, past.live)
  for key, value in pairs({[K.history] = past.history, [K.failures] = past.failure, [K.incidents] = past.incidents}) do
    if value ~= '' then redis.call('HSET', key, id, value) end
  end
  if past.notes ~= '' then
    redis.call('HSET', K.notes, id, past.notes)
    redis.call('ZADD', K.acks, digits(now), id)  -- the clock finds out when an acknowledgement ends
  end
  for _, line in ipairs(incident_lines(id)) do add_to_timeline(id, split(INCIDENT, line)) end
  for start, text in pairs(cjson.decode(past.timelines)) do
    local name = id .. ' ' .. start
    if redis.call('ZSCORE', K.timeline, name) then save_timeline(name, text, min(tonumber(start), now)) end
  end
  if present.state == PAUSED or m.state >= PAUSED then
    -- Paused on one side only, its state then says nothing of now.
    end_cover(m, min(exported_at, now))
    update_incident(m, exported_at)
    if m.state ~= present.state then m.state, m.since, m.verdict_at = present.state, now, now end
    m.alert, m.streak, m.flapping, m.stale_told = 0, 0, false, false
  end
  for _, field in ipairs({'interval', 'timeout', 'phase', 'failures', 'recoveries', 'retry', 'address', 'once', 'placing'}) do
    m[field] = present[field]
  end
  m.recent, m.avoid, m.failer, m.stale = renumbered(m.recent, cjson.decode(past.reporters)), 0, 0, false
  m.unlogged = 0
  if mark_at(m) > 0 then redis.call('ZADD', K.watch, digits(mark_at(m)), id) end
  index_move(m, rank_of(present))
  certificate_remove(present)
  certificate_add(m)
  redis.call('HSET', K.live, id, pack_live(m))
end

local left = {}
for _, past in ipairs(pasts) do
  local present = read_live(past.id)
  if present and present.state ~= RETIRED and not has_own_past(present, past.exported_at) then
    restore(present, past)
  else
    left[#left + 1] = past.id
  end
end
return left
