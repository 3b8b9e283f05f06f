-- For wrk: posts the file named by its argument, and ends its output with a line of JSON.

function init(arguments)
  wrk.method = "POST"
  wrk.body = assert(io.open(arguments[1], "rb")):read("*a")
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  local line = '{"requests": %d, "seconds": %f, "failures": %d}\n'
  io.write(line:format(summary.requests, summary.duration / 1e6, failures))
end
