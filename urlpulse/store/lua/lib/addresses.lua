-- Pacing: how many checks one address may get. `a` is an address: an IP address, or else a host.
-- Each limit is a token bucket, kept as the moment at which it is full again.

-- Times the steady rate, for all checks; CATCHING_UP is for all but those that confirm a failure. The promise is 2 over
-- 5 s. After trouble of our own, what is left is for a burst and for a worker that starts them late (probe/bursts.py).
local MOST = 1.6
local LEAST_RATE, LEAST_BURST, BURST_MS = LEAST_TOTAL_RATE / shard_count, LEAST_TOTAL_BURST / shard_count, 300
local MAX_RATE_BURST_MS = 150  -- a little over the clock's tick, or the rate could not be reached
local THROTTLED_MS = 60000
local ON_TIME_MS = 1000
local NOT_WAITING, WAITING, RELEASED = 0, 1, 2

local addresses, changed_addresses = {}, {}

local ADDRESS, ADDRESS_SIZE = '<I4dddddddB', 61  -- and then its name

local function decode_address(key, bytes)
  addresses[key] = false
  if not bytes or #bytes < ADDRESS_SIZE then return end
  local monitors, load, max_rate, all_at, regular_at, released_at, hung_at, throttled_at, has_waiting = struct.unpack(ADDRESS, bytes)
  local a = {
    field = digits(key), name = string.sub(bytes, ADDRESS_SIZE + 1), monitors = monitors,
    load = load,  -- its monitors' checks a second
    max_rate = max_rate,  -- for the whole fleet; 0 for none
    capped = max_rate > 0 and 1000 * shard_count / max_rate or 0,  -- the least time between this shard's checks
    all_at = all_at, regular_at = regular_at,  -- the buckets for all checks, and for all but those that confirm
    released_at = released_at,  -- what the waiting checks that were queued will make of `all_at`
    hung_at = hung_at,  -- the bucket for hanging checks that may go ahead of a crowd
    throttled_at = throttled_at,  -- its last 429
    has_waiting = has_waiting == 1,
  }
  if max(all_at, regular_at, released_at, hung_at) > now + 2 * (LONGEST_EASE_MS + a.capped) then  -- time was set back
    a.all_at, a.regular_at, a.released_at, a.hung_at, a.throttled_at = 0, 0, 0, 0, 0
  end
  addresses[key] = a
end

local function read_addresses(keys)
  local fields = {}
  for position, key in ipairs(keys) do fields[position] = digits(key) end
  for position, bytes in ipairs(call_with('HMGET', K.addresses, fields)) do decode_address(keys[position], bytes) end
end

local function find_address(key)
  if key == 0 then return false end
  if addresses[key] == nil then read_addresses({key}) end
  return addresses[key]
end

local function write_addresses()
  local writes = {}
  for a in pairs(changed_addresses) do
    local bytes = struct.pack(ADDRESS, a.monitors, a.load, a.max_rate, a.all_at, a.regular_at, a.released_at, a.hung_at,
      a.throttled_at, a.has_waiting and 1 or 0) .. a.name
    if a.monitors > 0 then append(writes, a.field, bytes) else redis.call('HDEL', K.addresses, a.field) end
  end
  call_with('HSET', K.addresses, writes)
end

local function leave_address(key, interval)
  local a = find_address(key)
  if not a then return end
  a.monitors, a.load, changed_addresses[a] = max(a.monitors - 1, 0), max(a.load - 1000 / interval, 0), true
end

local function join_address(key, interval, name, max_rate)
  if not find_address(key) then decode_address(key, string.rep('\0', ADDRESS_SIZE) .. name) end
  local a = addresses[key]
  a.monitors, a.load, a.max_rate, changed_addresses[a] = a.monitors + 1, a.load + 1000 / interval, max_rate, true
end

local function is_throttled(a)
  return now < a.throttled_at + THROTTLED_MS
end

-- A cap far above what the address would get anyway changes nothing.
local function is_capped(a)
  return 2 * a.capped > 1000 / max(MOST * a.load, LEAST_RATE)
end

-- At an address that may get less than its steady rate, no check goes ahead of those that wait.
local function is_limited(a)
  return is_capped(a) or is_throttled(a)
end

-- The milliseconds that one check takes from the bucket of all checks, those from the other, and the burst.
local function steps(a)
  local all, regular = 1000 / max(MOST * a.load, LEAST_RATE), 1000 / max(CATCHING_UP * a.load, LEAST_RATE)
  local burst = is_capped(a) and MAX_RATE_BURST_MS or max(BURST_MS, LEAST_BURST * all)
  return max(all, a.capped), max(regular, a.capped), burst
end

-- Checks on their slots are the steady rate itself, and never wait for those that are late or extra.
local function is_steady(a, task)
  return task.lane ~= DOWN_LANE and now - task.due <= ON_TIME_MS and (task.due - task.phase) % task.interval == 0 and not is_limited(a)
end

local function must_wait(a, task)
  if not a or is_steady(a, task) then return false end
  local most = now + select(3, steps(a))
  if a.has_waiting and task.waiting ~= RELEASED and (is_limited(a) or not task.confirms) then return true end
  return a.all_at > most or (a.regular_at > most and not task.confirms)
end

local function charge(a, task)
  local all, regular, burst = steps(a)
  -- While the load is still being learnt, more debt would be unfair.
  if max(a.all_at, a.regular_at) > now + burst + ON_TIME_MS and is_steady(a, task) then return end
  a.all_at, changed_addresses[a] = max(a.all_at, now) + all, true
  if not task.confirms then a.regular_at = max(a.regular_at, now) + regular end
end

-- A 429 costs its address several checks. A site that always answers so must not starve its neighbours.
local function ease_off(key, interval, is_repeated)
  local a = find_address(key)
  if not a then return end
  local eased = max(a.all_at, now) + (is_repeated and 3 or THROTTLED_CHECKS) * 1000 / (MOST * max(a.load, 1e-9))
  a.all_at = max(a.all_at, min(eased, now + min(2 * interval, LONGEST_EASE_MS)))
  a.throttled_at, changed_addresses[a] = now, true
end

-- Whether the address has lately sent more than a few hanging checks to the queue.
local function is_crowded(a)
  local STEP_MS, BURST = 2000, 3
  if a.hung_at > now + BURST * STEP_MS then return true end
  a.hung_at, changed_addresses[a] = max(a.hung_at, now) + STEP_MS, true
  return false
end
