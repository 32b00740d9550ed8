-- The verbs, and the loop that applies each key's calls in order.

-- forecast returns when a new call for n permits would be served.
local function forecast(key, n)
  if key.waiters == 0 then return dueOf(key.editions[1], n, max(key.now, key.paused)) end
  local plan = Line.plan(key)
  return dueOf(plan, n, max(plan.tail, key.paused))
end

-- report answers a call that took nothing.
local function report(key, verdict, due)
  local calls, refill, tightest = roomOf(key.editions[1], key.now)
  if key.waiters > 0 or key.paused > key.now then calls, refill = 0, forecast(key, 1) - key.now end
  return encode(ANSWER, verdict, tightest, due - key.now, calls, refill, key.waiters, 0, 0)
end

local function acquire(key, n, patience)
  local editions, now, due = key.editions, key.now, forecast(key, n)
  local after = editions[1]
  if due == now then
    for i = 1, #editions do charge(editions[i], n, now, i > 1) end
  elseif due - now > patience then
    return report(key, LATE, due)
  elseif key.waiters >= maxWaiters then
    return report(key, CROWDED, due)
  else
    Line = Line or loadLine()
    after = Line.join(key, due, n)
  end
  key.changed = true
  local calls, refill, tightest = roomOf(after, due)
  return encode(ANSWER, PASSED, tightest, due - now, calls, refill, key.waiters, due, editions[1].era)
end

-- amend applies the verbs that have no answer but that they are done.
local function amend(key, verb, n, span, granted, era)
  local function overrun(parts, time, guest)
    for _, part in ipairs(parts) do
      if not part.rule.perCall then part.rule.kind.charge(part, n, time, guest) end
    end
  end

  local function refund(parts)
    for _, part in ipairs(parts) do
      local rule = part.rule
      if verb == CANCEL or not rule.perCall then rule.kind.refund(part, rule.perCall and min(n, 1) or n, key.now, granted) end
    end
  end

  if verb == PAUSE then
    key.paused = max(key.paused, key.now + span)
  elseif verb == RESET then
    key.editions, key.paused = {}, 0
    choose(key)
  elseif verb == OVERRUN then
    for i, edition in ipairs(key.editions) do overrun(edition, key.now, i > 1) end
    if key.plan then overrun(key.plan, key.plan.tail) end
  elseif verb == CANCEL and granted > key.now then
    if key.waiters > 0 then Line.leave(key, granted, n, era) end
  elseif verb == CANCEL or verb == REFUND then
    for _, edition in ipairs(key.editions) do
      if edition.era == era then refund(edition) end
    end
  end
  if key.plan and verb ~= PAUSE then Line.disturb(key) end
  key.changed = true
end

local function answer(key, verb, n, span, granted, era)
  if not key then return encode(ANSWER, FOREIGN, 0, 0, 0, 0, 0, 0, 0) end
  if verb == ACQUIRE then return acquire(key, n, span) end
  if verb == STATUS then return report(key, key.paused > key.now and PAUSED or PASSED, forecast(key, 1)) end
  amend(key, verb, n, span, granted, era)
  return encode(ANSWER, PASSED, 0, 0, 0, 0, 0, 0, 0)
end

for i, name in ipairs(KEYS) do
  if not replies[i] then
    local key, calls, count, at = open(name), ARGV[i + 1], 0, 1
    if key then choose(key) end
    while at <= #calls do
      local verb, n, span, granted, era, after = decode(CALL, calls, at)
      count, at = count + 1, after
      answers[count] = answer(key, verb, n, span, granted, era)
    end
    if key and key.changed then save(name, key) end
    replies[i] = count == 1 and answers[1] or table.concat(answers, '', 1, count)
  end
end
return table.concat(replies)
