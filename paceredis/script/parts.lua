-- What model.Rule does, on a list of parts. An amount is so many permits in so many
-- calls, of which each part counts one.

-- dueOf returns the soonest that a call for n permits can pass behind an amount.
local function dueOf(parts, permits, calls, n, from)
  local due = from
  for i = 1, #parts do
    local rule = parts[i].rule
    due = max(due, rule.kind.due(parts[i], rule.perCall and calls or permits, rule.perCall and min(n, 1) or n, from))
  end
  return due
end

-- charge charges an amount that has waited since from and was due at due. That is
-- rounded up to a nanosecond, and the part that set it must not lose the fraction.
local function charge(parts, permits, calls, from, due, now, counted, guest)
  for i = 1, #parts do
    local part, asOf = parts[i], due
    local kind, n = part.rule.kind, part.rule.perCall and calls or permits
    if from < due and kind.due(part, 0, n, from) == due then asOf = from end
    kind.charge(part, n, asOf, now, counted, guest)
  end
end

-- receiptOf describes the grant that was just charged: the time from which logs count
-- it, its era, its true time, its permits and how long the meters take to regain it, and
-- then the permits that each meter lacks.
local function receiptOf(parts, permits, now, counted)
  local lacks, lasts = {}, 0
  for i = 1, #parts do
    local part, rule = parts[i], parts[i].rule
    if rule.kind == Meter then
      local used, warmth = caughtUp(part, now)
      local lack, cost = used + spare(rule, warmth), rule.perCall and min(permits, 1) or permits
      lacks[rule.rank], lasts = encode('<d', lack / rule.permit), max(lasts, max(lack, cost * rule.permit) / rule.nano)
    end
    counted = max(counted, part.time or 0) -- it has joined a lease's entry
  end
  return encode(RECEIPT, counted, parts.era, now, permits, lasts) .. table.concat(lacks)
end

-- refund gives back an amount of a grant. What a guest lacked is not known.
local function refund(parts, permits, calls, receipt, now, guest)
  local counted, _, time, granted, lasts, lacks = decode(RECEIPT, receipt)
  local regained = lasts > 0 and now - time > lasts -- even if the rate has since been cut
  for i = 1, #parts do
    local rule = parts[i].rule
    local n, at = rule.perCall and calls or permits, lacks + 8 * (rule.rank - 1)
    if n > 0 and not (regained and rule.kind == Meter) then
      rule.kind.refund(parts[i], n, now, {
        counted = counted, time = time, permits = rule.perCall and min(granted, 1) or granted,
        lacked = not guest and at < #receipt and decode('<d', receipt, at) or 0,
      })
    end
  end
end

-- usageOf packs what remains of each part, and the time until it is whole.
local function usageOf(parts, now)
  local text = ''
  for i = 1, #parts do
    local kind = parts[i].rule.kind
    text = text .. encode('<dd', kind.room(parts[i], now), max(kind.whole(parts[i]) - now, 0))
  end
  return text
end

-- roomOf returns the room of the part that has the least, and its number.
local function roomOf(parts, now)
  local least, longest, tightest = NEVER, 0, 0
  for i = 1, #parts do
    local calls, refill = parts[i].rule.kind.room(parts[i], now)
    if calls < least or calls == least and refill > longest then least, longest, tightest = calls, refill, i end
  end
  return least, longest, tightest
end

local function readParts(parts, limit, text, at)
  local rules = rulesOf(limit)
  for i = 1, #rules do parts[i], at = rules[i].kind.read(rules[i], text, at) end
  return at
end

-- writeParts appends to text. The server hashes every string that Lua makes, so
-- a long log is copied only once.
local function writeParts(parts, text)
  for i = 1, #parts do
    local fields, log = parts[i].rule.kind.write(parts[i])
    text = text .. fields .. log
  end
  return text
end
