-- A kind is a table of functions on a part: a rule and what it remembers.
--
--   new(rule, now)               a part that has long been idle
--   read(rule, text, at)         a stored part, and where it ends
--   write(part)                  the text that stores it, in two pieces
--   due(part, ahead, n, from)    the first time at which n permits can pass behind others
--   charge(part, n, asOf, now, counted, guest)
--                                a meter is charged as of asOf, and a log counts the grant
--                                from counted; guest says that another limit granted it
--   refund(part, n, now, grant)  grant is the part's view of a receipt
--   room(part, now)              calls that would pass, and the time until one more
--   whole(part), rested(part)    when its room stops growing; when it equals a new one
--
-- Window and Calendar are counters, and any of them can continue any other:
--
--   horizon(part, now)           the earliest time of a grant that counts
--   recall(part, from, now)      a history: the entries from then on, with sum, since and owed
--   inherit(part, history, now)
local Meter, Window, Calendar, loadWindow, loadCalendar
local keyNow -- the server's time on the clock of the key that is open

-- precedes puts rules in one order, however their limit lists them.
local function precedes(a, b)
  if a.perCall ~= b.perCall then return b.perCall end
  if a.code ~= b.code then return a.code < b.code end
  if a.period ~= b.period then return a.period < b.period end
  if a.interval ~= b.interval then return a.interval < b.interval end
  return a.capacity < b.capacity
end

-- readRamp reads what follows a WarmUp's rule. The first release wrote less.
local function readRamp(rule, limit, at)
  local warmUp, share, start, stores
  if rule.code == WARM_UP then
    warmUp, share, at = decode('<dd', limit, at)
    share, start, stores = 2 / (1 + share), 0, 0
  else
    warmUp, share, start, stores, at = decode('<dddd', limit, at)
  end
  local ticks = warmUp * rule.nano
  local length = max(ticks * share, 2 ^ -64)
  rule.code, rule.ramp = WARM_UP, warmUp > 0 and {
    length = length, warm = length + ticks / 2, stores = stores,
    surcharge = ticks * (1 - share), cooling = share + 0.5, start = start,
  }
  return at
end

-- rulesOf reads a limit: one rule for each of its parts. A meter's rank is its
-- place in a receipt.
local knownRules = {}
local function rulesOf(limit)
  local rules, at = knownRules[limit], 1
  if rules then return rules end
  rules = {}
  while at <= #limit do
    local code, perCall, period, permit, nano, capacity, after = decode(RULE, limit, at)
    local rule = {
      kind = Meter, code = code, perCall = perCall == 1, period = period, permit = permit, nano = nano,
      capacity = capacity, interval = permit / nano, ramp = false, zone = false, rank = 1, text = false,
    }
    if code == WINDOW then
      Window = Window or loadWindow()
      rule.kind = Window
    elseif code == CALENDAR then
      Calendar = Calendar or loadCalendar()
      rule.kind, rule.zone, after = Calendar, decode('<Hc0', limit, after)
    elseif code == WARM_UP or code == GROWING_WARM_UP then
      after = readRamp(rule, limit, after)
    end
    for _, other in ipairs(rules) do
      if rule.kind == Meter and other.kind == Meter then
        local later = precedes(rule, other) and other or rule
        later.rank = later.rank + 1
      end
    end
    rules[#rules + 1], rule.text, at = rule, limit:sub(at, after - 1), after
  end
  knownRules[limit] = rules
  return rules
end
