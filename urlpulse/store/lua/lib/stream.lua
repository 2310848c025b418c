-- Entries leave the event stream only at its head, so counts tell how far a reader is from either end.

local function describe_stream()
  if redis.call('EXISTS', K.events) == 0 then return {added = 0, length = 0, last = '0-0'} end
  local flat, info = redis.call('XINFO', 'STREAM', K.events), {}
  for at = 1, #flat, 2 do info[flat[at]] = flat[at + 1] end
  return {added = info['entries-added'], length = info['length'], last = info['last-generated-id'],
    first = info['first-entry'] and info['first-entry'][1]}
end

local function entry_parts(entry)
  local ms, sequence = string.match(entry, '^(%d+)-?(%d*)$')
  return tonumber(ms), tonumber(sequence) or 0
end

local function is_before(one, other)
  local ms, sequence = entry_parts(one)
  local other_ms, other_sequence = entry_parts(other)
  return ms < other_ms or (ms == other_ms and sequence < other_sequence)
end
