-- A kind is a table of functions on a part: a rule and what it remembers.
--
--   new(rule, now)               a part that has long been idle
--   read(rule, text, at)         a stored part, and where it ends
--   write(part)                  the text that stores it, in two pieces
--   due(part, ahead, n, from)    the first time at which n permits can pass behind others
--   charge(part, n, asOf, now, counted, guest)
--                                a meter is charged as of asOf, and a log counts the grant
--                                from counted; guest says that another limit granted it
--   refund(part, n, now, granted)
--   room(part, now)              calls that would pass, and the time until one more
--   rested(part)                 when it will equal a new one
local Meter, Window, loadWindow

-- rulesOf reads a limit: one rule for each of its parts.
local knownRules = {}
local function rulesOf(limit)
  local rules, at = knownRules[limit], 1
  if rules then return rules end
  rules = {}
  while at <= #limit do
    local code, perCall, period, permit, nano, capacity, after = decode(RULE, limit, at)
    local rule = {
      kind = Meter, code = code, perCall = perCall == 1, period = period,
      permit = permit, nano = nano, capacity = capacity, ramp = false,
    }
    if code == WINDOW then
      Window = Window or loadWindow()
      rule.kind = Window
    elseif code == WARM_UP then
      local warmUp, coldFactor
      warmUp, coldFactor, after = decode('<dd', limit, after)
      local ticks, steepShare = warmUp * nano, 2 / (1 + coldFactor)
      local length = max(ticks * steepShare, 2 ^ -64)
      rule.ramp = warmUp > 0 and {
        length = length, warm = length + ticks / 2,
        triangle = ticks * (1 - steepShare), cooling = steepShare + 0.5,
      }
    end
    rules[#rules + 1], at = rule, after
  end
  knownRules[limit] = rules
  return rules
end
