-- Every shard holds all maintenance windows, and a version by which a worker sees, as it claims a task,
-- that they have changed.

local function note_windows_changed()
  redis.call('HSET', K.meta, 'maintenance', digits(max(now_us, (tonumber(maintenance_version) or 0) + 1)))
end
