-- A ticket stands for all the waiters of one process. Tickets are kept in the order
-- of their first waiters' stamps.
--
--   first, last  the stamps of its first and last waiters
--   due          when the first will be due; never, if it waits for a place
--   lapses       when the process is taken for dead
--   head         the permits that the first wants
--   permits, calls, waiters  of all of them
--   era          of the edition that judges them
local TICKET, TICKET_SIZE = '<dddddddddd', 80 -- the process, and then the above
local MAX_TICKETS, TICKET_GRACE = 4096, 250e6
local NEAR_TURN = 500e6

-- readTickets leaves only other processes' live tickets in the key, and sums them up.
local function readTickets(key)
  local text, now, kept, unread = key.tickets, key.now, {}, 1
  local others = {count = 0, waiters = 0, stamp = max(now, 1), due = NEVER, firsts = {}, heads = {}, long = {}}
  local rivals = {}
  for i = 2, #key.editions do rivals[key.editions[i].era] = true end
  for at = 1, #text, TICKET_SIZE do
    local process, first, last, due, lapses, head, permits, calls, waiters, era = decode(TICKET, text, at)
    if lapses >= now or process == callerId then
      if due < others.due then others.due = due end
      if last >= others.stamp then others.stamp = last + 1 end
    end
    if lapses < now or process == callerId then
      kept[#kept + 1], unread, key.changed = text:sub(unread, at - 1), at + TICKET_SIZE, true
    else
      if lapses > key.ticketsLapse then key.ticketsLapse = lapses end
      -- Waiters under a far slower limit must not hold up this one's for as long as they wait.
      if rivals[era] and due > now + NEAR_TURN then head = 0 end
      local count = others.count + 1
      others.count, others.waiters, others.firsts[count], others.heads[count] = count, others.waiters + waiters, first, head
      if waiters > 1 and not rivals[era] then
        others.long[#others.long + 1] = {last = last, permits = permits - head, calls = calls - min(head, 1), waiters = waiters - 1}
      end
    end
  end
  if unread > 1 then key.tickets = table.concat(kept) .. text:sub(unread) end
  others.passed, others.permits, others.calls = 0, 0, 0
  return others
end

-- owed returns the permits, calls and waiters of other processes that are known to
-- be before a stamp: each first waiter that is, and each whole line whose last is.
local function owed(others, stamp)
  -- It goes on from where it last stopped, as stamps mostly come in order.
  if others.passed > 0 and others.firsts[others.passed] >= stamp then others.passed, others.permits, others.calls = 0, 0, 0 end
  local passed = others.passed
  while passed < others.count and others.firsts[passed + 1] < stamp do
    passed = passed + 1
    local head = others.heads[passed]
    others.permits, others.calls = others.permits + head, others.calls + min(head, 1)
  end
  others.passed = passed
  local permits, calls, waiters = others.permits, others.calls, passed
  for _, rest in ipairs(others.long) do
    if rest.last < stamp then permits, calls, waiters = permits + rest.permits, calls + rest.calls, waiters + rest.waiters end
  end
  return permits, calls, waiters
end

local function writeTicket(key, mine, gap)
  local at, now = mine.ahead * TICKET_SIZE, key.now
  local lapses = now + min(mine.due - now, gap) + TICKET_GRACE
  key.tickets = key.tickets:sub(1, at)
    .. encode(TICKET, callerId, mine.first, mine.last, mine.due, lapses, mine.head, mine.permits, mine.calls, mine.waiters, key.editions[1].era)
    .. key.tickets:sub(at + 1)
  key.ticketsLapse, key.changed = max(key.ticketsLapse, lapses), true
end
