#!lua
-- Records results: state, history, incidents, events and the next slot, all at once.
-- A result counts only with its monitor's current ticket, and uses that ticket up. `r` is a `Report` of
-- store/tasks.py, and `m` its monitor's live record. A push monitor has no task: see `record_push`.
-- Result: how many counted, and {position, old state, new state} for each change of state; and 1 if the
-- results stream is on. If it is, and the reports lack their entries for it, none is recorded and the count is -1
-- uses: timeline_entries check_log latencies
-- uses: quorum pushes history incidents events reporters Reporter

local SLOW_MS, RECHECK_MS, FLIPS_TO_FLAP, OVERTURNED_KEPT = 1000, 1000, 5, 32

results_kept = results_kept and results_kept ~= '0' and digits(math.ceil(results_kept / shard_count))
if results_kept and reports[1] and not reports[1].entry then return {-1, {}, 1} end

local reporter  -- its number
entries_by = reporter_name

local function remember(m, r)
  count_latency(m, r)
  local latency = floor(code_latency(r.latency) + 0.5)
  m.recent = pack_recent({second = floor(r.at / 1000), latency = latency, outcome = r.outcome, reporter = reporter})
    .. string.sub(m.recent, 1, (RECENT_KEPT - 1) * RECENT_SIZE)
  m.last = has_room and r.longer_last or r.last
  if r.verdict == 'up' then m.latency = latency end
  if (r.cert_expires or r.verdict == 'up') and m.cert_expires ~= (r.cert_expires or 0) then
    certificate_remove(m)
    m.cert_expires = r.cert_expires or 0
    certificate_add(m)
  end
  if m.placing ~= LOCAL then log_check(m) end
  if results_kept and m.placing ~= LOCAL then
    redis.call('XADD', K.results, 'MAXLEN', '~', results_kept, '*', 'monitor', m.id, 'result', r.entry)
  end
  if r.failure and m.placing ~= LOCAL then redis.call('HSET', K.failures, m.id, r.failure) end
end

-- Counts the time up to this result. While a streak is open its time waits, for it may prove to be the other state's.
local function account(m, r)
  local covers = r.verdict ~= 'unknown' and not r.quiet
  if r.quiet_from and m.covering and r.quiet_until > m.settled then
    end_cover(m, min(r.quiet_from, r.at))
    m.covering = not r.quiet and r.at <= stale_at(m)
    m.settled = max(m.settled, min(r.quiet_until, r.at))
  end
  if m.covering and (not covers or r.at > stale_at(m)) then end_cover(m, r.at) end
  if m.streak == 0 or not m.covering then settle(m, r.at) end
  m.covering = covers
end

local function calm(m)
  return min(10 * m.interval, HOUR)
end

local function change_state(m, r, state)
  local was, began = m.state, m.streak_at
  if r.quiet or (was == PENDING and state == UP) then
    m.flips = 0
  else
    m.flips = began - m.since < calm(m) and min(m.flips + 1, 255) or 1
  end
  if was == DOWN and m.placing ~= LOCAL then update_incident(m, began); trace_change(m, r) end
  m.state, m.since, m.streak, m.held = state, began, 0, state == DOWN and r.quiet
  if state == DOWN and m.placing ~= LOCAL then open_incident(m, r.reason, r.detail); trace_change(m, r) end
end

local function note_overturned(m, r)
  local key = K.overturned .. m.avoid
  if r.address and redis.call('HLEN', key) < OVERTURNED_KEPT then
    redis.call('HSET', key, r.address, m.id)
    redis.call('PEXPIRE', key, 60000)
  end
end

local function accept_verdict(m, r, at)
  m.verdict_at, m.stale = at, false
  if m.streak == 0 then settle(m, r.at) end
  if m.held and not r.quiet and r.verdict == 'down' then
    m.held = false
    if m.placing ~= LOCAL then update_incident(m, 0) end
  end
end

local function judge(m, r)
  local verdict = r.verdict == 'up' and UP or DOWN
  if verdict == UP and m.avoid > 0 and m.avoid ~= reporter and m.placing == ANYWHERE then note_overturned(m, r) end
  if verdict == m.state then
    m.streak = 0
  else
    local first = m.streak == 0 or (m.state == PENDING and verdict == UP)
    local after_silence = r.at > stale_at(m)
    if first or after_silence then m.streak_at = r.at end
    -- A failure must not bring a stale monitor back as up.
    if after_silence and m.state == UP then m.state, m.since, m.flips = PENDING, r.at, 0 end
    if first then m.failer = reporter end
    m.streak = m.streak + 1
    local needed = verdict == DOWN and m.failures or m.state == DOWN and m.recoveries or 1
    if m.streak >= needed or r.reason == 'missed' then change_state(m, r, verdict) end
  end
  m.avoid = m.streak > 0 and verdict == DOWN and m.failer or 0
  accept_verdict(m, r, r.at)
end

-- Tells the channels whatever they do not know yet. Only bad news is held in maintenance.
local function announce(m, r)
  local settled = m.flapping and m.streak == 0 and r.at - m.since >= calm(m)
  local cause = settled and 'settled' or ''
  if m.state == DOWN and r.verdict == 'down' and not r.quiet and (m.alert == 0 or settled) then
    m.flapping = not settled and m.flips >= FLIPS_TO_FLAP
    if m.alert == 0 then m.alert = m.since end
    if not (settled and is_acknowledged(m)) then
      emit(m, {type = m.flapping and 'flapping' or 'down', alert = m.alert, incident = m.since, since = m.since,
        cause = cause, failer = redis.call('HGET', K.reporters, m.failer) or ''})
    end
    m.stale_told = false
  elseif m.state == UP and m.alert > 0 and (settled or not m.flapping) then
    emit(m, {type = 'up', alert = m.alert, incident = m.alert, since = m.alert, ended = m.since, cause = cause})
    m.alert, m.flapping = 0, false
  end
  if settled and not m.flapping then m.flips = 0 end
  if m.stale_told and m.state == UP and r.verdict == 'up' then
    emit(m, {type = 'up', alert = 'stale', cause = 'stale'})
    m.stale_told = false
  end
end

-- Checks do run but say nothing. When the canary fails, the fleet's own event speaks for all monitors.
local function announce_stale(m, r)
  if m.unsure and m.state ~= DOWN and now > stale_at(m) and not (m.stale_told or r.quiet or r.cut_off) then
    emit(m, {type = 'stale', alert = 'stale', since = m.verdict_at})
    m.stale_told = true
  end
end

-- The latest expiry that was warned of is kept, so that servers with different certificates behind one
-- name do not warn in turn. A check that failed may have stopped short of the host that was warned of.
local function watch_certificate(m, r)
  if r.cert_stage > 0 then
    if not r.quiet and (r.cert_stage > m.cert_stage or r.cert_at > m.cert_at) then
      emit(m, {type = 'cert_expiring', alert = 'cert'})
      m.cert_told, m.cert_at, m.cert_stage = true, max(m.cert_at, r.cert_at), r.cert_stage
    end
  elseif m.cert_told and (r.verdict == 'up' or (r.verdict == 'unknown' and not r.ours and r.cert_at)) then
    local renewed = r.cert_at and r.cert_at > m.cert_at
    emit(m, {type = 'cert_cleared', alert = 'cert', cause = renewed and 'renewed' or 'changed'})
    m.cert_told = false
    if r.cert_at and not renewed then m.cert_at, m.cert_stage = 0, 0 end  -- the threshold has moved
  end
end

-- Whatever hangs, as behind a dead resolver too, must not crowd out slow live sites. A check that cannot be
-- given up never takes a fast slot.
local function next_lane(m, r)
  local is_slow = r.latency > SLOW_MS
  local hung = r.reason == 'timeout' or (r.verdict ~= 'up' and r.latency > 0.9 * m.timeout)
  if hung or (is_slow and (m.state == DOWN or (m.unsure and r.verdict == 'unknown'))) then return DOWN_LANE end
  return (is_slow or m.once == 1) and SLOW_LANE or FAST_LANE
end

local function next_due(m, r)
  local due = slot_after(m, r.retry_after and now + r.retry_after or r.at)
  local is_unconfirmed = r.verdict == 'down' and m.state ~= DOWN
  if is_unconfirmed and m.retry > 0 then due = r.at + m.retry end
  local first_failure = is_unconfirmed and m.retry == 0 and m.streak == 1
  local worth_repeating = r.ours and not r.cut_off and not m.unsure and m.once == 0
  if first_failure or worth_repeating then due = min(due, now + RECHECK_MS) end
  if r.quiet and m.state == DOWN and m.alert == 0 and not r.retry_after then due = min(due, r.quiet_until) end
  return max(due, now)
end

local function record(m, r)
  if not r.is_traced and (r.verdict ~= 'up' or m.state == DOWN or m.streak > 0) then trace_result(m, r) end
  account(m, r)
  remember(m, r)
  if r.verdict ~= 'unknown' then judge(m, r) elseif r.ours then m.avoid = reporter end
end

local changes = {}

local function tell(m, r, has_verdict, old_rank)
  if has_verdict then announce(m, r) else announce_stale(m, r) end
  if r.cert_at or m.cert_told then watch_certificate(m, r) end
  index_move(m, old_rank)
  if rank_of(m) ~= old_rank then changes[#changes + 1] = {r.position, old_rank, rank_of(m)} end
end

-- A monitor that is checked from one of its locations at a time keeps their local records only for the figures.
local function record_by_location(m, r)
  local p, location = read_placement(m.id), split(REPORTER, reporter_name).location
  if not holds(p.named, location) then return end
  local v = read_local(m, location)
  if v.state >= PAUSED then return end
  v.interval = min(m.interval * #p.named, 2 ^ 32 - 1)
  r.is_traced = true
  record(v, r)
  redis.call('HSET', K.live, v.id, pack_live(v))
  if not holds(p.enrolled, location) then
    table.insert(p.enrolled, location)
    write_placement(p)
  end
end

-- Only a result that agrees with a change of state makes it, so that its alert has the evidence.
local function judge_by_quorum(m, r, p, locals)
  local own, verdict, changed_at, wait_until = r.verdict == 'up' and UP or DOWN, count_votes(m, p, locals)
  if not verdict or (verdict ~= m.state and verdict ~= own) then return false, wait_until end
  account(m, r)
  m.streak = 0
  if verdict ~= m.state then
    m.streak_at, m.failer = min(max(changed_at, m.settled, m.since + 1), now), reporter
    settle(m, m.streak_at)
    change_state(m, r, verdict)
  end
  for _, v in ipairs(locals) do  -- as with one location, time waits while it may prove to be the other state's
    if v.is_current and v.streak > 0 then m.streak = 1 end
  end
  accept_verdict(m, r, max(m.verdict_at, r.at))
  redis.call('ZREM', K.watch, m.id)
  return true, wait_until
end

-- `v` has just recorded the result. Gives when that location should check again, if the votes need it to.
local function record_vote(v, r, was)
  local monitor_id, location = monitor_and_location(v.id)
  local m, p = read_live(monitor_id), read_placement(monitor_id)
  if not m then return end
  local old_rank, own, has_verdict, wait_until = rank_of(m), r.verdict == 'up' and UP or DOWN, false, nil
  local is_news = r.verdict ~= 'unknown' and (own == DOWN) ~= (m.state == DOWN) and (v.streak > 0 or v.state ~= was)
  redis.call('HSET', K.live, v.id, pack_live(v))
  if is_news then enrol(m, p) end
  local locals = read_locals(m, p, location)
  if is_news then ask_others(locals, own, v.streak_at) end
  if r.verdict ~= 'unknown' then has_verdict, wait_until = judge_by_quorum(m, r, p, locals) end
  remember(m, r)
  m.votes = describe_votes(locals)
  tell(m, r, has_verdict, old_rank)
  m.unsure = not has_verdict
  redis.call('HSET', K.live, m.id, pack_live(m))
  return wait_until
end

-- A push always counts. The clock's word that none came counts only if the deadline is still the one that it saw.
local function record_push(r)
  local m = read_live(r.id)
  if not m or m.placing ~= PUSHED or m.state >= PAUSED then return false end
  local wait, old_rank = read_wait(m) or new_wait(m), rank_of(m)
  if r.push == 'late' and r.ticket ~= wait.deadline then return false end
  r.at = min(max(r.at, m.verdict_at, m.since + 1), now)  -- it may have been overtaken on its way here
  r.quiet, reporter = r.quiet_until and r.quiet_until > r.at, reporter or reporter_number(reporter_name)
  record(m, r)
  tell(m, r, r.verdict ~= 'unknown', old_rank)
  m.unsure = r.verdict == 'unknown'
  if r.push == 'came' then
    wait.last_gap, wait.since, wait.has_pushed = wait.has_pushed and r.at - wait.since or 0, r.at, true
  end
  wait.deadline = r.deadline or r.at + allowed_silence(m)
  if r.quiet and r.verdict == 'down' and m.state == DOWN and m.alert == 0 then
    wait.deadline = min(wait.deadline, r.quiet_until)
  end
  wait_for_push(m, wait)
  redis.call('HSET', K.live, m.id, pack_live(m))
  return true
end

local ids = {}
for position, r in ipairs(reports) do ids[position] = r.id end
local tasks, lives = call_with('HMGET', K.tickets, ids), call_with('HMGET', K.live, ids)
local reused_task, reused_live = {}, {}
local used, seen, live_writes, reasons = {}, {}, {}, {}

for position, r in ipairs(reports) do
  local id, task = r.id, unpack_task(tasks[position], reused_task)
  local m = task and task.ticket == r.ticket and not seen[id] and decode_live(id, lives[position], reused_live)
  r.position = position
  if r.push then
    if record_push(r) then used[#used + 1], reasons[r.reason] = id, (reasons[r.reason] or 0) + 1 end
  elseif m then
    r.quiet, r.at = r.quiet_until and r.quiet_until > r.at, min(r.at, now)
    local was, old_rank = m.state, rank_of(m)
    reporter = reporter or reporter_number(reporter_name)
    record(m, r)
    if m.placing ~= LOCAL then tell(m, r, r.verdict ~= 'unknown', old_rank) end
    if m.placing == NAMED then record_by_location(m, r) end
    if r.moved_to and m.address > 0 then join_address(m, r.moved_to) end  -- the first is locate.lua's
    if r.reason == 'throttled' then ease_off(m, m.unsure) end
    m.lane = next_lane(m, r)
    local due = task.again == 1 and now or next_due(m, r)
    m.unsure = r.verdict == 'unknown'
    if m.placing == LOCAL then
      due = min(due, record_vote(m, r, was) or due)
    else
      append(live_writes, id, pack_live(m))
    end
    look_again(id, due, mark_at(m))
    used[#used + 1], seen[id], reasons[r.reason] = id, true, (reasons[r.reason] or 0) + 1
  end
end

call_with('HDEL', K.tickets, used)
call_with('HSET', K.live, live_writes)
call_with('ZREM', K.watch, used)
write_tasks()
for reason, count in pairs(reasons) do  -- `missed` alone counts slots
  redis.call('HINCRBY', K.counts, reason == 'missed' and 'missed_push' or reason, count)
end
if #used > 0 then redis.call('HSET', K.counts, 'reported_at', digits(now)) end
return {#used, changes, results_kept and 1 or 0}
