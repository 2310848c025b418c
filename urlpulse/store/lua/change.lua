#!lua
-- Adds, edits, pauses, resumes and removes monitors.
-- ARGV: the changes as JSON, '1' to check them at once, '1' to keep the past of those removed
-- Result: the ids whose records changed since the caller read them; those are left alone
-- uses: live tasks index history incidents events change

require_store()
return apply_changes(cjson.decode(ARGV[2]), ARGV[3] == '1', ARGV[4] == '1')
