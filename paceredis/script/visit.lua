-- One visit: its steps in order, and then its ticket or its lease.

-- These belong to the visit in hand. visit sets them all; those who change them are named.
local key, now
local stamp -- for newcomers
local advance -- how far ahead of its time a waiter may be granted
local others -- the other processes' tickets, if there are any
local mine -- the waiters that it leaves, if there are any: join
local from -- calls are judged as of then, so that a late visit costs nothing: grants, Reset
local placesUsed, placesMine -- of all processes, and of this one: grant

-- forecast returns the soonest that a call can pass behind all who have earlier
-- stamps, and how many those are.
local function forecast(n, at)
  local permits, calls, waiters = 0, 0, 0
  if others then permits, calls, waiters = owed(others, at) end
  if mine then permits, calls, waiters = permits + mine.permits, calls + mine.calls, waiters + mine.waiters end
  local due = dueOf(key.editions[1], permits, calls, n, max(from, key.paused))
  return mine and mine.due < NEVER and max(due, mine.due) or due, waiters
end

local function waitersInAll() return (others and others.waiters or 0) + (mine and mine.waiters or 0) end

local function placeFor(ahead) return maxInFlight == 0 or placesUsed + ahead < maxInFlight end

-- describe answers a call that took nothing.
local function describe(verdict, wait)
  local calls, refill, tightest = roomOf(key.editions[1], now)
  if waitersInAll() > 0 or key.paused > now or not placeFor(0) then calls, refill = 0, max(forecast(1, stamp) - now, 0) end
  return encode(ANSWER, verdict, tightest, wait, calls, refill, 0, '')
end

-- granted answers the calls that were just charged, of which the last was due at due.
local function granted(permits, due)
  local parts, counted = key.editions[1], max(due, now)
  from, key.overslept = due, counted - due
  local calls, refill, tightest = roomOf(parts, now)
  local receipt = receiptOf(parts, permits, now, counted)
  return encode(ANSWER, GRANTED, tightest, counted - now, calls, refill, #receipt, receipt)
end

local function grant(n, holdsPlace)
  from = max(from, key.paused)
  local due = (from < now or advance > 0) and dueOf(key.editions[1], 0, 0, n, from) or now
  chargeAll(key, key.editions[1], n, min(n, 1), from, due, max(due, now))
  if holdsPlace then placesUsed, placesMine = placesUsed + 1, placesMine + 1 end
  return granted(n, due)
end

-- join adds waiters to the ticket. The first to do so say what it waits for.
local function join(permits, calls, waiters, at, head, due)
  if not mine then
    mine = {permits = 0, calls = 0, waiters = 0, first = at, last = at, head = head, due = due}
    if others then owed(others, at) end
    mine.ahead = others and others.passed or 0
    if mine.ahead == 0 and due > now then key.overslept = 0 end -- nobody is late
  end
  mine.permits, mine.calls, mine.waiters, mine.last = mine.permits + permits, mine.calls + calls, mine.waiters + waiters, max(mine.last, at)
  return string.char(WAITS)
end

-- outlastsPeriod says whether a permit that is charged now but used later could fall
-- in a Calendar's next period.
local function outlastsPeriod(later)
  for _, part in ipairs(key.editions[1]) do
    if part.rule.code == CALENDAR and Calendar.endsBy(part, now, later) then return true end
  end
end

local function ask(n, maxWait, at, newcomer, holdsPlace)
  local queueFull = newcomer and (waitersInAll() >= maxWaiters or not mine and others and others.count >= MAX_TICKETS)
  if mine and maxWait == NEVER and not queueFull then return join(n, min(n, 1), 1, at) end
  local due, ahead = forecast(n, at)
  local inTime = due <= now or due - now <= min(advance, maxWait) and not outlastsPeriod(due)
  if inTime and placeFor(ahead) and not mine then return grant(n, holdsPlace) end
  local lacksOnlyAPlace = due <= now and not placeFor(ahead)
  if due - now > maxWait or maxWait == 0 then
    return describe((lacksOnlyAPlace or not placeFor(0)) and NO_PLACE or LATE, max(due - now, 1))
  end
  if queueFull then return describe(QUEUE_FULL, max(due - now, 1)) end
  return join(n, min(n, 1), 1, at, n, lacksOnlyAPlace and NEVER or min(due, now + 2 ^ 63))
end

-- tryMany answers several tries for one permit as they would be one by one: how many
-- pass, one answer for those, and one for the rest. A flood then costs what one call does.
local function tryMany(count)
  local parts, passed, most, permits, calls = key.editions[1], 0, mine and 0 or count, 0, 0
  if others then permits, calls = owed(others, stamp) end
  local since, middle, text = max(from, key.paused), most, ''
  while passed < most do
    if dueOf(parts, permits + middle - 1, calls + middle - 1, 1, since) <= now then passed = middle else most = middle - 1 end
    middle = ceil((passed + most) / 2)
  end
  if passed > 0 then
    local due = dueOf(parts, passed - 1, passed - 1, 1, since)
    chargeAll(key, parts, passed, passed, since, since, now)
    text = granted(passed, due)
  end
  return encode('<d', passed) .. text .. (passed < count and describe(LATE, max(forecast(1, stamp) - now, 1)) or '')
end

local function amend(verb, permits, calls, pause, receipt, limit)
  if verb == REFUND then
    refundAll(key, permits, calls, receipt)
  elseif verb == OVERRUN then
    chargeAll(key, hostOf(key, receipt) or key.editions[1], permits, 0, now, now, now)
  elseif verb == PAUSE then
    key.paused, key.changed = max(key.paused, now + pause), true
  else
    key.editions, key.paused, key.overslept, key.changed, from = {}, 0, 0, true, now
    choose(key, limit)
  end
end

-- lease takes as much of an amount ahead as shared.LeaseShare allows in every part,
-- and returns the summary's fields for it.
local function lease(permits, calls)
  local MIN_LEASE = 4
  local parts, share, life = key.editions[1], 1, LATENESS
  if key.paused > now or permits == 0 then return end
  -- Permits that a late waiter has left may be leased whole. Its lateness and the
  -- lease's life then share what the guarantees allow.
  if from < now then from, life = max(from, key.paused, now - LATENESS / 2), LATENESS / 2 end
  for i = 1, #parts do
    local rule = parts[i].rule
    if rule.code == WINDOW then life = min(life, floor(rule.period / 100)) end
    local left, perNano = rule.kind.room(parts[i], now), rule.nano / rule.permit
    local most = min(left / 8, max(left / 1024, perNano * 1e9)) + (rule.kind == Meter and (now - from) * perNano * 0.9 or 0)
    share = min(share, most / (rule.perCall and calls or permits))
  end
  permits, calls = floor(permits * share), floor(calls * share)
  if calls < MIN_LEASE or outlastsPeriod(now + life) then return end
  local due = dueOf(parts, permits, calls, 0, from)
  if due > now then return end
  chargeAll(key, parts, permits, calls, from, from, now + life)
  key.overslept = now - due
  local left, refill, tightest = roomOf(parts, now)
  local receipt = receiptOf(parts, permits, now, now + life)
  return encode('<dddBddHc0', permits, calls, life, tightest, left, refill, #receipt, receipt)
end

-- sumUp returns the start of a visit's reply, as wire.go reads it.
local function sumUp(leased)
  if not leased and waitersInAll() == 0 and placesUsed == 0 then return string.char(PLAIN) end
  local text = encode('<BddBB', SUMMED_UP, waitersInAll(), placesUsed, mine and 1 or 0, leased and 1 or 0)
  if not mine then return text .. (leased or '') end
  local processes = others and others.count + 1 or 1
  return text .. encode('<dddBdd', stamp, mine.due - now, max(forecast(1, stamp) - now, 0), mine.due == NEVER and 1 or 0, mine.ahead, processes)
end

local function visit(name, at)
  local _, limit, steps, places, lastStamp, gap, leasePermits, leaseCalls
  _, limit, steps, places, lastStamp, gap, advance, leasePermits, leaseCalls, at = decode(VISIT, input, at)
  if limit == 0 then return string.char(PLAIN) end -- a probe
  key, limit = open(name), limits[limit]
  if not key then return string.char(FOREIGN) end
  local marks = remark(key.marks, key.now)
  if not marks then return string.char(REPEATED) end
  choose(key, limit)

  now, others, mine = key.now, key.tickets ~= '' and readTickets(key), nil
  from, stamp = now - key.overslept, others and others.stamp or max(now, 1)
  if others and others.due <= now then from = min(from, max(others.due - 1, now - LATENESS)) end
  placesMine, placesUsed = places, places + (key.places ~= '' and readPlaces(key) or 0)

  local answers, latest = {''}, 1
  for _ = 1, steps do
    local verb, permits, calls, span, stamped, receipt
    -- span is a waiter's maxWait, the length of a pause, or the number of waiters BEHIND.
    verb, permits, calls, span, stamped, receipt, at = decode(STEP, input, at)
    if verb == TAKE or verb == PASS then
      latest = stamped == 0 and stamp or max(min(stamped, stamp), latest)
      answers[#answers + 1] = ask(permits, span, latest, stamped == 0, verb == TAKE and maxInFlight > 0)
    elseif verb == TRIES then
      answers[#answers + 1] = tryMany(calls)
    elseif verb == BEHIND then
      join(permits, calls, span, latest, 0, now) -- if all before them were served, the process comes back at once
    elseif verb == STATUS then
      answers[#answers + 1] = describe(GRANTED, max(forecast(1, stamp) - now, 0))
    elseif verb == USAGE then
      answers[#answers + 1] = usageOf(key.editions[1], now)
    else
      amend(verb, permits, calls, span, receipt, limit)
    end
  end

  if mine then
    mine.last = max(mine.last, min(lastStamp, stamp))
    writeTicket(key, mine, gap)
  end
  if placesMine > 0 then writePlaces(key, placesMine) end
  answers[1] = sumUp(leaseCalls > 0 and waitersInAll() == 0 and lease(leasePermits, leaseCalls))
  if key.changed then save(name, key, marks) end
  return table.concat(answers)
end

local at = firstVisit
for i = 1, #KEYS do
  replies[i] = replies[i] or visit(KEYS[i], at)
  at = at + decode('<I4', input, at)
end
return table.concat(replies)
