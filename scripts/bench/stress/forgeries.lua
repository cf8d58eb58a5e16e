-- For wrk: a body of the usual size with a wrong signature.
wrk.method = "POST"
wrk.body = string.rep("a", 800)
wrk.headers["X-ListingsAPI-Signature"] = "sha256=" .. string.rep("A", 43) .. "="
