-- Adding, editing, pausing, resuming and removing, each only if the record is still the one that the
-- caller read. A change is a `_Write` of store/monitors.py.
-- uses: tasks pushes history incidents events Retired

local function stop(m, state)
  local cause = state == PAUSED and 'paused' or 'removed'
  leave_address(m)
  end_cover(m, now)
  if m.state == DOWN then update_incident(m, now) end
  if m.alert > 0 then
    emit(m, {type = 'closed', alert = m.alert, incident = m.alert, since = m.alert, ended = now, cause = cause})
  end
  if m.stale_told then emit(m, {type = 'closed', alert = 'stale', cause = cause}) end
  if m.cert_told then emit(m, {type = 'cert_cleared', alert = 'cert', cause = cause}) end
  if m.state ~= state then m.since = now end
  m.state, m.alert, m.flips, m.streak, m.avoid, m.cert_at, m.cert_stage = state, 0, 0, 0, 0, 0, 0
  m.stale, m.stale_told, m.flapping, m.held, m.cert_told, m.unsure = false, false, false, false, false, false
  redis.call('ZREM', K.due, m.id)
  redis.call('ZREM', K.watch, m.id)
end

-- A change may count the time since the last check, which must leave out maintenance as a result would.
local function skip_maintenance(m, change)
  if not (change.quiet_from and m.covering and change.quiet_until > m.settled) then return end
  end_cover(m, min(change.quiet_from, now))
  m.covering = change.quiet_until <= now and now <= stale_at(m)
  m.settled = max(m.settled, min(change.quiet_until, now))
end

-- An edit is no verdict: it neither covers time, nor keeps a monitor from going stale.
local function take_options(m, change, exists)
  if exists then void_task(m.id) end
  if change.paused then
    stop(m, PAUSED)
  elseif m.state >= PAUSED then
    m.state, m.since, m.verdict_at = PENDING, now, now
  end
  m.streak, m.avoid, m.lane = 0, 0, FAST_LANE
  if change.is_new_url then m.cert_expires = 0 end
  leave_address(m)  -- its URL, method or interval may differ, so it is looked up again

  local fresh_until, allowed = stale_at(m), 3 * change.live.interval + change.live.timeout
  local is_cut_short = m.verdict_at + allowed < min(fresh_until, now + change.live.interval + change.live.timeout)
  if now > fresh_until then
    end_cover(m, now)
    if m.verdict_at < now then m.verdict_at = min(m.verdict_at, now - allowed - 1) end
  elseif m.placing == PUSHED and change.live.placing == PUSHED then  -- a push speaks until the next is late
    settle(m, now)
    if is_cut_short then m.verdict_at = min(now, fresh_until - allowed) end
  elseif is_cut_short or m.interval ~= change.live.interval then
    -- The last verdict spoke for one old interval. The wait for the next starts anew, but only once.
    local waits_from = m.covering and now or min(now, max(m.verdict_at, fresh_until - allowed))
    end_cover(m, min(now, m.verdict_at + m.interval))
    m.verdict_at = waits_from
  end
  for name, value in pairs(change.live) do m[name] = value end
end

-- Takes its local records off the schedule, until the monitor enrols them again. After an edit, it keeps
-- only those of locations that can still check it.
local function change_locals(m, change)
  local p, kept = read_placement(m.id), {}
  if change.placement then
    p.named, p.is_named, p.quorum = change.placement.named, #change.placement.named > 0, change.placement.quorum
  end
  for _, location in ipairs(p.enrolled) do
    local v = read_local(m, location)
    skip_maintenance(v, change)
    local is_wanted = p.is_named and holds(p.named, location)
      or not p.is_named and (not change.reschedule or change.paused or m.was_paused or #workers_in(location) > 0)
    if change.record and change.placement and is_wanted then
      take_options(v, change, true)
      redis.call('ZREM', K.due, v.id)
    else
      void_task(v.id)
      stop(v, RETIRED)
    end
    if change.record and v.state == RETIRED then
      forget_local(v.id)
    else
      v.placing, kept[#kept + 1] = LOCAL, location
      redis.call('HSET', K.live, v.id, pack_live(v))
    end
  end
  p.enrolled = kept
  if change.record and not change.placement then return redis.call('HDEL', K.placements, m.id) end
  redis.call('HSET', K.meta, 'placed', 1)
  write_placement(p)
end

local function is_placed(m)
  return m.placing == NAMED or m.placing == EVERYWHERE
end

-- An edit is no push. But a job whose interval is cut gets the new one to run in.
local function schedule_push(m, token, goes_on)
  local wait = goes_on and read_wait(m) or new_wait(m)
  local is_held = m.state == DOWN and m.alert == 0  -- its deadline is the end of its maintenance
  wait.token, wait.deadline = token, min(wait.deadline, now + allowed_silence(m))
  if not is_held then wait.deadline = max(wait.deadline, wait.since + allowed_silence(m)) end
  wait_for_push(m, wait)
end

local function schedule(m, change, at_once, exists)
  local was_placed, was_pushed = is_placed(m), m.placing == PUSHED
  m.was_paused = m.state >= PAUSED
  take_options(m, change, exists)
  if was_placed or change.placement then change_locals(m, change) end
  if m.placing == PUSHED then return schedule_push(m, change.token, was_pushed and not m.was_paused) end
  if was_pushed then redis.call('HDEL', K.pushes, m.id) end
  if m.state ~= PAUSED then look_again(m.id, at_once and now or slot_after(m, now), mark_at(m)) end
end

-- A check that is under way still counts, and another follows it, since it may have begun too early.
local function bring_forward(m, at_once)
  local task = decode_task(m.id, redis.call('HGET', K.tickets, m.id))
  local due, wanted = tonumber(redis.call('ZSCORE', K.due, m.id)), at_once and now or slot_after(m, now)
  if task and task.lease > 0 and at_once then
    task.again = 1
    store_task(task)
  end
  if not due or (due > wanted and not task) then look_again(m.id, wanted, mark_at(m)) end
end

-- For a change that leaves what is checked, and when, as it was.
local function carry_on(m, change, at_once)
  local is_due = change.check_now and m.state ~= PAUSED
  for name, value in pairs(change.live) do m[name] = value end
  if m.placing == PUSHED then
    local wait = read_wait(m) or new_wait(m)
    -- Nobody can ask for a push, but the clock can judge again a failure whose alert is held.
    if is_due and m.state == DOWN and m.alert == 0 and m.streak == 0 then wait.deadline = min(wait.deadline, now) end
    wait.token = change.token
    return wait_for_push(m, wait)
  end
  if is_due then bring_forward(m, at_once) end
  for _, location in ipairs(is_placed(m) and read_placement(m.id).enrolled or {}) do
    local v = read_local(m, location)
    if not v.is_new then
      v.failures, v.recoveries = m.failures, m.recoveries
      redis.call('HSET', K.live, v.id, pack_live(v))
      if is_due and m.placing == EVERYWHERE then bring_forward(v, at_once) end
    end
  end
end

local function fits_its_options(m, change)
  for _, name in ipairs({'interval', 'timeout', 'phase', 'placing'}) do
    if m[name] ~= change.live[name] then return false end
  end
  if change.placement and not split(PLACEMENT, redis.call('HGET', K.placements, m.id)) then return false end
  return m.state ~= RETIRED and (m.state == PAUSED) == change.paused
end

local function apply(change, old, at_once, keep_past)
  local id, new, m = change.id, change.record, read_live(change.id)
  if old then
    -- Without its live record, a monitor's place in the index is not known.
    for rank = m and rank_of(m) or DOWN, m and rank_of(m) or PAUSED do index_remove(id, old, rank) end
    redis.call('SREM', K.corrupt, id)
  elseif m then
    redis.call('ZREM', K.retired, id)
    redis.call('HDEL', K.removed, id)
  end
  if not m then
    m = new_live(id)
    if old then update_incident(m, now) end
  end
  m.record = new or old
  certificate_remove(m)
  skip_maintenance(m, change)
  if new then
    if change.reschedule or not fits_its_options(m, change) then
      schedule(m, change, at_once, old)
    else
      carry_on(m, change, at_once)
    end
    redis.call('HSET', K.monitors, id, new)
    index_add(id, new, rank_of(m))
    certificate_add(m)
  else
    void_task(id)
    stop(m, RETIRED)
    if is_placed(m) then change_locals(m, change) end
    redis.call('HDEL', K.monitors, id)
    if not keep_past then return forget_past(id) end
    redis.call('ZADD', K.retired, digits(now + RETIRED_MS), id)
    if change.removed then redis.call('HSET', K.removed, id, change.removed) end
  end
  redis.call('HSET', K.live, id, pack_live(m))
end

local function apply_changes(changes, at_once, keep_past)
  local overtaken = {}
  for _, change in ipairs(changes) do
    local id = change.id
    local old = redis.call('HGET', K.monitors, id)
    if (old and redis.sha1hex(old) or nil) ~= change.read then
      overtaken[#overtaken + 1] = id
    else
      if old or change.record then
        apply(change, old, at_once, keep_past)
      else
        redis.call('ZREM', K.due, id)
        redis.call('SREM', K.corrupt, id)
      end
      for source, digest in pairs(change.sources) do
        if digest then redis.call('HSET', K.source .. source, id, digest) else redis.call('HDEL', K.source .. source, id) end
      end
    end
  end
  write_tasks()
  return overtaken
end
