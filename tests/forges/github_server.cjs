// A mock of the parts of GitHub Enterprise that git tron calls, on loopback. Every request and every
// answer is checked against GitHub's OpenAPI description, and what does not fit is listed in
// `state.faults`. A test reads and changes `state` at /state. The port goes to the file in argv[2].
const fs = require("node:fs");
const http = require("node:http");
const { createHash } = require("node:crypto");
const Ajv = require("ajv");

const api = require("@octokit/openapi/generated/api.github.com.json");
const PAGE_SIZE = 2;
const state = {
  token: "",
  faults: [],
  calls: [],
  pulls: [],
  comments: [],
  reviews: [],
  lineComments: [],
  statuses: {},
  checkRuns: {},
  permissions: {},
  log: "",
  // Answers that the next calls get in place of their own: {status, headers}.
  trouble: [],
  hasDrafts: true,
  unchanged: 0,
};

// OpenAPI 3.0 has its own way to allow null, which JSON Schema does not know.
function allowNulls(node) {
  if (Array.isArray(node)) return node.map(allowNulls);
  if (node === null || typeof node !== "object") return node;
  const entries = Object.entries(node).map(([key, value]) => [key, allowNulls(value)]);
  const { nullable, ...schema } = Object.fromEntries(entries);
  return nullable === true ? { anyOf: [schema, { type: "null" }] } : schema;
}
const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
ajv.addSchema({ components: { schemas: allowNulls(api.components.schemas) } }, "api");

function follow(node) {
  if (!node.$ref) return node;
  return follow(node.$ref.split("/").slice(1).reduce((parent, key) => parent[key], api));
}

const validators = new Map();
function check(what, schema, value) {
  if (!validators.has(schema)) {
    const text = JSON.stringify(allowNulls(schema)).replaceAll('"#/', '"api#/');
    validators.set(schema, ajv.compile(JSON.parse(text)));
  }
  const validate = validators.get(schema);
  if (!validate(value)) state.faults.push(`${what}: ${ajv.errorsText(validate.errors)}`);
}

// `value`, with a filler for each field that its schema requires and the mock does not care about.
function complete(reference, value) {
  const schema = follow(reference);
  if (value === null || (value === undefined && schema.nullable)) return null;
  const alternatives = schema.oneOf ?? schema.anyOf;
  if (alternatives && !schema.properties) return complete(alternatives[0], value);
  if (schema.allOf) return schema.allOf.reduce((filled, part) => complete(part, filled), value);
  if (schema.type === "array") return (value ?? []).map((item) => complete(schema.items, item));
  if (schema.type === "object" || schema.properties) {
    const filled = { ...value };
    for (const [key, property] of Object.entries(schema.properties ?? {})) {
      if (key in filled || schema.required?.includes(key)) filled[key] = complete(property, filled[key]);
    }
    return filled;
  }
  return value ?? schema.enum?.[0] ?? { integer: 1, number: 1, boolean: false }[schema.type] ?? "x";
}

function addComment(list, fields) {
  const id = 1000 + state.comments.length + state.lineComments.length;
  list.push({ id, user: { login: "operator" }, ...fields });
  return [201, list.at(-1)];
}

// Each route gives a status and a body and, if the body has a list that comes in pages, its key.
const REPO = "/repos/{owner}/{repo}";
const pull = (number) => state.pulls.find((pull) => pull.number === Number(number));
const routes = {
  "get /meta": () => [200, { installed_version: "3.17.0" }],
  [`get ${REPO}/pulls`]: () => [200, state.pulls],
  [`post ${REPO}/pulls`]: (_, { title, body, head, base, draft }) => {
    if (draft && !state.hasDrafts) return [422, { message: "Validation Failed" }];
    const number = state.pulls.length + 1;
    const side = (ref) => ({ ref, repo: { id: 1 } });
    const html_url = `https://github.example/ada/notes/pull/${number}`;
    const fixed = { number, html_url, node_id: `PR_${number}`, state: "open", merged_at: null };
    state.pulls.push({ ...fixed, title, body, draft, head: side(head), base: side(base) });
    return [201, pull(number)];
  },
  [`get ${REPO}/pulls/{pull_number}`]: ([number]) => [200, pull(number)],
  [`patch ${REPO}/pulls/{pull_number}`]: ([number], body) => [200, Object.assign(pull(number), body)],
  [`get ${REPO}/issues/{issue_number}/comments`]: () => [200, state.comments],
  [`post ${REPO}/issues/{issue_number}/comments`]: (_, body) => addComment(state.comments, body),
  [`get ${REPO}/pulls/{pull_number}/reviews`]: () => [200, state.reviews],
  [`get ${REPO}/pulls/{pull_number}/comments`]: () => [200, state.lineComments],
  [`post ${REPO}/pulls/{pull_number}/comments/{comment_id}/replies`]: ([, id], body) =>
    addComment(state.lineComments, { ...body, in_reply_to_id: Number(id) }),
  [`get ${REPO}/commits/{ref}/status`]: ([sha]) => [200, { statuses: state.statuses[sha] ?? [] }, "statuses"],
  [`get ${REPO}/commits/{ref}/check-runs`]: ([sha]) => [200, { check_runs: state.checkRuns[sha] ?? [] }, "check_runs"],
  [`get ${REPO}/check-runs/{check_run_id}/annotations`]: () => [200, []],
  [`get ${REPO}/actions/jobs/{job_id}/logs`]: () => [302],
  [`get ${REPO}/collaborators/{username}/permission`]: ([login]) =>
    login in state.permissions ? [200, { permission: state.permissions[login] }] : [404, { message: "Not Found" }],
};

// The route of a request, with the values in its path after the owner and the repository.
function findRoute(method, path) {
  for (const [name, answer] of Object.entries(routes)) {
    const found = `${method} ${path}`.match(new RegExp(`^${name.replace(/\{\w+\}/g, "([^/]+)")}$`));
    if (found) return { name, answer, values: found.slice(3) };
  }
}

function checkRequest(name, operation, url, body) {
  const parameters = (operation.parameters ?? []).map(follow);
  for (const [key, text] of url.searchParams) {
    const parameter = parameters.find((it) => it.in === "query" && it.name === key);
    if (!parameter) state.faults.push(`${name}: no parameter ${key}`);
    else check(`${name} ?${key}`, parameter.schema, parameter.schema.type === "integer" ? Number(text) : text);
  }
  const schema = operation.requestBody?.content["application/json"].schema;
  if (!schema) return;
  check(`${name} request`, schema, body);
  const unknown = Object.keys(body).filter((key) => !(key in schema.properties));
  if (unknown.length > 0) state.faults.push(`${name}: no field ${unknown}`);
}

// Cuts a list down to the page that `url` asks for, and links to the next one.
function onePage(url, list, headers) {
  const page = Number(url.searchParams.get("page") ?? 1);
  if (list.length > page * PAGE_SIZE) {
    const next = new URL(url);
    next.searchParams.set("page", page + 1);
    headers.link = `<${next}>; rel="next"`;
  }
  return list.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
}

function answerRest(request, url, body) {
  const method = request.method.toLowerCase();
  const route = findRoute(method, url.pathname.replace("/api/v3", ""));
  if (!route) {
    state.faults.push(`no route for ${method} ${url.pathname}`);
    return [404];
  }
  const operation = api.paths[route.name.split(" ")[1]][method];
  checkRequest(route.name, operation, url, body);

  let [status, value, listKey] = route.answer(route.values, body);
  const headers = {};
  if (status === 302) headers.location = `http://127.0.0.1:${storage.address().port}/log`;
  if (Array.isArray(value)) value = onePage(url, value, headers);
  if (listKey) value = { [listKey]: onePage(url, value[listKey], headers) };
  if (!operation.responses[status]) state.faults.push(`${route.name}: no status ${status}`);
  const schema = follow(operation.responses[status] ?? {}).content?.["application/json"].schema;
  if (!schema) return [status, headers];

  value = complete(schema, value);
  check(`${route.name} answer`, schema, value);
  headers.etag = `"${createHash("sha256").update(JSON.stringify([value, headers])).digest("hex")}"`;
  if (request.headers["if-none-match"] !== headers.etag) return [status, headers, value];
  state.unchanged += 1;
  return [304];
}

function answer(request, url, body) {
  if (url.pathname === "/state") return [200, {}, Object.assign(state, body)];
  const isProbe = ["/api/v1/version", "/api/v3/meta"].includes(url.pathname);
  const { authorization } = request.headers;
  if (isProbe && authorization) state.faults.push("a probe had a token");
  if (!request.headers["user-agent"]) state.faults.push("a call had no User-Agent");
  if (url.pathname === "/api/v1/version") return [404];
  if (!isProbe && authorization !== `Bearer ${state.token}`) return [401, {}, { message: "Bad credentials" }];

  const trouble = isProbe ? undefined : state.trouble.shift();
  state.calls.push({ at: Date.now(), status: trouble?.status });
  if (trouble) return [trouble.status, trouble.headers];
  if (url.pathname !== "/api/graphql") return answerRest(request, url, body);

  const draft = state.pulls.find((pull) => pull.node_id === body.variables.id);
  if (!draft || !body.query.includes("markPullRequestReadyForReview")) return [200, {}, { errors: [{ message: "no" }] }];
  draft.draft = false;
  return [200, {}, { data: {} }];
}

// Job logs are on another host, which must never see the token.
const storage = http.createServer((request, response) => {
  if (request.headers.authorization) state.faults.push("the token went to another host");
  response.end(state.log);
});
const server = http.createServer(async (request, response) => {
  let text = "";
  for await (const chunk of request.setEncoding("utf8")) text += chunk;
  const url = new URL(request.url, `http://${request.headers.host}`);
  const [status, headers, value] = answer(request, url, text ? JSON.parse(text) : undefined);
  response.writeHead(status, headers).end(value === undefined ? "" : JSON.stringify(value));
});
storage.listen(0, "127.0.0.1", () =>
  server.listen(0, "127.0.0.1", () => fs.writeFileSync(process.argv[2], `${server.address().port}\n`)),
);
