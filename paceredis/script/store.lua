-- A key is stored as one string, so that one SET writes it whole with its expiry:
--
--   FORMAT
--   HEAD     the server's time at the key's zero, the key's time when it was
--            written, the end of its pause, and how many editions follow
--   EDITION  era, owner, keep and limit, then its parts; for each
--   PLAN     tail and stale, then its parts; only if there are waiters
--   slots    to the end
local HEAD, EDITION, PLAN = '<c5dddB', '<dddHc0', '<dd'

-- parse returns a key brought up to the server's time. It fails, or returns nil,
-- if the text is something else.
local function parse(text)
  local editions = {}
  local key = {
    origin = clock, now = 0, seen = 0, paused = 0, editions = editions, waiters = 0,
    line = '', plan = false, stored = text and true, changed = false,
  }
  if not text then return key end
  if text:sub(1, #FORMAT) ~= FORMAT then return nil end

  local _, origin, seen, paused, count, at = decode(HEAD, text)
  if clock - origin < seen then
    origin, key.changed = clock - seen, true -- the server's clock stepped back; the key's goes on from here
  end
  local now, latest = max(clock - origin, seen), nil
  key.origin, key.now, key.seen, key.paused = origin, now, seen, paused
  for _ = 1, count do
    local era, owner, keep, limit, after = decode(EDITION, text, at)
    local edition = {limit = limit, era = era, owner = owner, keep = keep}
    at, latest = readParts(edition, limit, text, after), latest or edition
    if keep > now then editions[#editions + 1] = edition end
  end
  if at <= #text then
    local plan = {}
    plan.tail, plan.stale, at = decode(PLAN, text, at)
    key.line = text:sub(readParts(plan, latest.limit, text, at))
    key.plan = editions[1] == latest and plan
    Line = Line or loadLine()
    Line.serve(key)
  end
  return key
end

-- open returns the key stored under a name, or nothing if that holds other data,
-- which must not fail the other keys of the batch.
local function open(name)
  local text = redis.pcall('GET', name)
  if type(text) == 'table' then
    if text.err:find('WRONGTYPE', 1, true) then return end
    error(text)
  end
  local whole, key = pcall(parse, text)
  return whole and key
end

-- save stores a key until it equals a new one.
local function save(name, key)
  local editions = key.editions
  local last, keep, plan = editions[1], 0, nil
  if key.waiters > 0 then
    last = Line.plan(key)
    Line.tidy(key)
    keep, plan = last.tail, writeParts(last, encode(PLAN, last.tail, last.stale))
  end
  for i = 1, #last do keep = max(keep, last[i].rule.kind.rested(last[i])) end
  editions[1].keep = keep

  local text = encode(HEAD, FORMAT, key.origin, key.now, key.paused, #editions)
  for i = 1, #editions do
    local edition = editions[i]
    text = writeParts(edition, text .. encode(EDITION, edition.era, edition.owner, edition.keep, #edition.limit, edition.limit))
    keep = max(keep, edition.keep)
  end
  local life = max(keep, key.paused) - key.now
  if life > 0 then
    put(name, key.waiters > 0 and text .. plan .. key.line or text, life)
  elseif key.stored then
    redis.call('DEL', name)
  end
end
