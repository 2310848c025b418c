-- Whether a monitor meets the `Conditions` of store/scan.py. No index has them, so a list may ask this of
-- every monitor, and only the bytes that matter are read, which is far quicker than decoding them all.
-- uses: entries delimited locations Reporter Offsets

local function is_from(wanted, known, reporter, placement)
  if known[reporter] == nil then
    local by = split(REPORTER, redis.call('HGET', K.reporters, reporter))
    known[reporter] = by and by.location == wanted or false
  end
  if not placement then return known[reporter] end
  if not string.find(placement, wanted, 1, true) then return false end
  local p = split(PLACEMENT, placement)
  return p and holds(names_in(p.named ~= '' and p.named or p.enrolled), wanted)
end

local function cert_expiry(live, last_at)
  local zero = string.find(live, '\0', last_at, true)
  local kept = zero and #live >= zero + CERT_EXPIRES_AT + 3 and struct.unpack('<I4', live, zero + CERT_EXPIRES_AT) or 0
  return kept > 0 and kept or tonumber((string.match(live, LAST_CERT, last_at))) or math.huge
end

local function outcome_of(live)
  return struct.unpack('<I2', live, LIVE_SIZE + OUTCOME_AT)
end

-- For each of the monitors, whether its last result does.
local function judge_last(ids, conditions)
  local reason, status, address, location = conditions.reason, conditions.status, conditions.address, conditions.location
  local cert_before = conditions.cert_within and now / 1000 + conditions.cert_within
  if not (reason or status or address or location or cert_before) then return nil end
  local verdicts, known, find, byte = {}, {}, string.find, string.byte
  local lives = call_with('HMGET', K.live, ids)
  local placements = location and any_placed and call_with('HMGET', K.placements, ids) or {}
  for position = 1, #ids do
    local live = lives[position] or ''
    local count = byte(live, RECENT_COUNT_AT) or 0
    local last_at = LIVE_SIZE + count * RECENT_SIZE + 1
    local has_result = count > 0 and #live >= last_at
    verdicts[position] = (not reason or has_result and byte(live, LIVE_SIZE + OUTCOME_AT) % 64 == reason)
      and (not status or has_result and floor(outcome_of(live) / 64) == status)
      and (not address or has_result and find(live, address, last_at, true)
        and string.match(live, LAST_ADDRESS, last_at) == address)
      and (not cert_before or has_result and cert_expiry(live, last_at) <= cert_before)
      and (not location or is_from(location, known,
        has_result and struct.unpack('<I2', live, LIVE_SIZE + REPORTER_AT) or 0, placements[position]))
  end
  return verdicts
end

-- Those of the index's entries whose monitors do.
local function meeting(entries, conditions)
  local ids, found, tags = ids_of(entries), {}, conditions.tags
  local last_meets = judge_last(ids, conditions)
  local in_source = conditions.source and call_with('HMGET', K.source .. conditions.source, ids)
  local tag_counts = tags and count_tags(ids, tags)
  for position = 1, #entries do
    if (not last_meets or last_meets[position]) and (not in_source or in_source[position])
      and (not tags or tag_counts[position] == #tags) then
      found[#found + 1] = entries[position]
    end
  end
  return found
end
