-- An event carries its monitor's record and last result, because both may be gone when it is delivered.

local EVENTS_KEPT = '1000000'

local function emit(m, kind, alert, ...)
  local newest = string.sub(m.recent, 1, RECENT_SIZE)
  local reporter = #newest > 0 and digits((struct.unpack('<I2', newest, 9))) or ''
  redis.call('XADD', K.events, 'MAXLEN', '~', EVENTS_KEPT, '*', 'type', kind, 'at', digits(now),
    'monitor', m.id, 'record', record_of(m), 'alert', alert, 'result', newest .. m.last,
    'reporter', redis.call('HGET', K.reporters, reporter) or '', ...)
end
