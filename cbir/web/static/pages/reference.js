// The API's documentation, drawn from its OpenAPI schema.

import { address, get } from "../api.js";
import { h } from "../dom.js";

export async function api() {
  const { paths, components } = await get("openapi.json");
  const list = (pairs) => h("dl", {}, pairs.map(([name, schema]) => [h("dt", {}, name), h("dd", {}, typeOf(schema))]));
  const json = (part, name) => Object.values(part?.content ?? {}).map(({ schema }) => [name, schema]);
  return h("article", {},
    h("h1", {}, "JSON API"),
    h("p", {}, "Send the token as ", h("code", {}, "Authorization: Bearer TOKEN"), " or ", h("code", {}, "?token="), ". ",
      h("a", { href: address("openapi.json") }, "OpenAPI schema")),
    Object.entries(paths).map(([path, methods]) => Object.entries(methods).map(([method, route]) => [
      h("h2", {}, h("code", {}, `${method.toUpperCase()} ${path}`)),
      h("p", {}, route.description),
      list([...(route.parameters ?? []).map(({ name, schema }) => [name, schema]), ...json(route.requestBody, "body"), ...json(route.responses[200] ?? route.responses[202], "returns")]),
    ])),
    h("h1", {}, "Types"),
    Object.entries(components.schemas).map(([name, { properties = {} }]) => [h("h2", {}, name), list(Object.entries(properties))]));
}

function typeOf(schema = {}) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.items) return `${typeOf(schema.items)}[]`;
  return schema.type ?? "any";
}
