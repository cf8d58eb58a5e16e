-- For wrk: sends the lines of a file, each "<signature> <body>", from a given line on, and never one twice.
local requests, sent = {}, 0

function init(args)
  local skip, connection, number = tonumber(args[2]), args[3], 0
  for line in io.lines(args[1]) do
    number = number + 1
    if number > skip then
      local space = line:find(" ", 1, true)
      local headers = {
        ["Host"] = "127.0.0.1",
        ["Content-Type"] = "application/json",
        ["Connection"] = connection,
        ["X-ListingsAPI-Signature"] = line:sub(1, space - 1),
      }
      requests[#requests + 1] = wrk.format("POST", nil, headers, line:sub(space + 1))
    end
  end
end

-- Past the end this is an unsigned request, which is refused and so fails the run.
function request()
  sent = sent + 1
  return requests[sent] or wrk.format("POST")
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("%d %d %d %d", summary.requests, summary.duration, latency:percentile(99), failed))
end
