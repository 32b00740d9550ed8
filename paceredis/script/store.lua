-- A key is stored as one string, so that one SET writes it whole with its expiry:
--
--   FORMAT
--   HEAD     the server's time at the key's zero, the key's time when it was written,
--            the end of its pause, by how much its last waiter woke late, how many
--            editions follow, and the lengths of the places and the tickets
--   EDITION  era, owner, keep, since and limit, then its parts; for each
--   places, tickets, and to the end the marks
local HEAD, EDITION = '<c5ddddBI4I4', '<ddddHc0'

-- setClock brings a key that was written at seen up to the server's time.
local function setClock(key, origin, seen)
  if clock - origin < seen then
    origin, key.changed = clock - seen, true -- the server's clock stepped back; the key's goes on from here
  end
  keyNow = max(clock - origin, seen)
  key.origin, key.now, key.seen = origin, keyNow, seen
end

local function parse(key, text)
  local _, origin, seen, paused, overslept, count, places, tickets, at = decode(HEAD, text)
  setClock(key, origin, seen)
  key.paused, key.overslept = paused, key.now - seen < LATENESS and overslept or 0
  for i = 1, count do
    local era, owner, keep, since, limit, after = decode(EDITION, text, at)
    key.editions[i] = {limit = limit, era = era, owner = owner, keep = keep, since = since}
    at = readParts(key.editions[i], limit, text, after)
  end
  local marks = at + places + tickets
  assert(marks <= #text + 1 and (#text + 1 - marks) % MARK_SIZE == 0 and places % PLACES_SIZE == 0 and tickets % TICKET_SIZE == 0)
  key.places, key.tickets, key.marks = text:sub(at, at + places - 1), text:sub(at + places, marks - 1), text:sub(marks)
end

-- parseFormat1 reads what the first release wrote. Each of its waiters was given a
-- time, at which it will go without asking again, so all are charged now.
local function parseFormat1(key, text)
  local _, origin, seen, paused, count, at = decode('<c5dddB', text)
  setClock(key, origin, seen)
  key.paused = paused
  for i = 1, count do
    local era, owner, keep, limit, after = decode('<dddHc0', text, at)
    key.editions[i] = {limit = limit, era = era, owner = owner, keep = keep, since = seen}
    at = readParts(key.editions[i], limit, text, after)
  end
  if at > #text then return end
  at = readParts({}, key.editions[1].limit, text, at + 16) -- past its forecast
  while at <= #text do
    local time, n, era
    time, n, era, at = decode('<ddd', text, at)
    local asOf = min(time, key.now)
    for _, edition in ipairs(key.editions) do charge(edition, n, min(n, 1), asOf, asOf, asOf, time, era ~= edition.era) end
  end
  key.changed = true
end

-- open returns the key stored under a name, or nothing if that holds other data,
-- which must not fail the other keys of the batch.
local function open(name)
  local text = redis.pcall('GET', name)
  if type(text) == 'table' then
    if text.err:find('WRONGTYPE', 1, true) then return end
    error(text)
  end
  local editions = {}
  local key = {
    origin = clock, now = 0, seen = 0, paused = 0, overslept = 0, editions = editions,
    places = '', tickets = '', ticketsLapse = 0, marks = '', stored = text and true, changed = false,
  }
  keyNow = key.now
  if not text then return key end
  local format = text:sub(1, #FORMAT)
  if not pcall(format == FORMAT and parse or format == 'pace\1' and parseFormat1 or error, key, text) then return end
  for i = #editions, 1, -1 do
    if editions[i].keep <= key.now then table.remove(editions, i) end
  end
  return key
end

-- save stores a key until it equals a new one.
local function save(name, key, marks)
  local editions, now = key.editions, key.now
  local latest, keep = editions[1], restedAt(editions[1])
  -- While another edition lives this one must too, or it would be converted from that
  -- again, and never be seen to refill.
  for i = 2, #editions do keep = max(keep, editions[i].keep) end
  -- A call that is judged as of a moment ago needs the state of that moment.
  latest.keep = max(keep, key.ticketsLapse, key.overslept > 0 and now + LATENESS or 0)

  local text = encode(HEAD, FORMAT, key.origin, now, key.paused, key.overslept, #editions, #key.places, #key.tickets)
  for i = 1, #editions do
    local edition = editions[i]
    text = text .. encode(EDITION, edition.era, edition.owner, edition.keep, edition.since, #edition.limit, edition.limit)
    text = writeParts(edition, text)
  end
  keep = latest.keep
  if key.places ~= '' then keep = max(keep, now + PLACE_LIFE) end
  local life = max(keep, key.paused) - now
  if life > 0 then
    put(name, text .. key.places .. key.tickets .. marks, life)
  elseif key.stored then
    redis.call('DEL', name)
  end
end
