#!lua
-- Stores a maintenance window, unless the windows have changed since the caller read their `version`.
-- Result: 1 if it was stored
-- uses: windows

require_store()
if version ~= (maintenance_version or '') then return 0 end
redis.call('HSET', K.maintenance, id, window)
note_windows_changed()
return 1
