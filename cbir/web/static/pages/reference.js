// The API's documentation, drawn from its OpenAPI schema.

import { address, get } from "../api.js";
import { Failure, useLoad } from "../loading.js";
import { h, useLayoutEffect } from "../ui.js";

const LIMITS = { minimum: "at least", exclusiveMinimum: "above", maximum: "at most", maxItems: "up to" };

export function Reference() {
  const schema = useLoad(() => get("openapi.json"), []);
  useLayoutEffect(() => void scrollTo(0, 0), []);
  if (!schema.data) return schema.error && h(Failure, { title: "Cannot show the API", ...schema });
  const { paths, components } = schema.data;
  const json = (part, name) => Object.values(part?.content ?? {}).map(({ schema }) => ({ name, schema }));
  return h("article", {},
    h("h1", {}, "JSON API"),
    h("p", {}, "Send the token as ", h("code", {}, "Authorization: Bearer TOKEN"), " or ", h("code", {}, "?token="), ". ",
      "A request's body may have up to 200 MB. ", h("a", { href: address("openapi.json") }, "OpenAPI schema")),
    Object.entries(paths).map(([path, methods]) => Object.entries(methods).map(([method, route]) => [
      h("h2", {}, h("code", {}, `${method.toUpperCase()} ${path}`)),
      h("p", {}, route.description?.split("`").map((part, n) => (n % 2 ? h("code", {}, part) : part))),
      h(Members, { members: [...(route.parameters ?? []), ...json(route.requestBody, "body"), ...json(route.responses[200] ?? route.responses[202], "returns")] }),
    ])),
    h("h1", {}, "Types"),
    Object.entries(components.schemas).map(([name, { properties = {} }]) => [
      h("h2", {}, name),
      h(Members, { members: Object.entries(properties).map(([name, schema]) => ({ name, schema })) }),
    ]));
}

const Members = ({ members }) => h("dl", {}, members.map(({ name, schema = {}, required }) => {
  const usual = "default" in schema && `default ${JSON.stringify(schema.default)}`;
  const notes = [required && "required", usual, ...limitsOf(schema), schema.description?.replaceAll("`", "")].filter(Boolean);
  return [h("dt", {}, name), h("dd", {}, typeOf(schema), notes.length > 0 && h("small", {}, ` · ${notes.join(", ")}`))];
}));

function limitsOf(schema) {
  const own = Object.entries(LIMITS).filter(([key]) => key in schema).map(([key, words]) => `${words} ${schema[key].toLocaleString("en")}`);
  return [...own, ...(schema.anyOf ?? []).flatMap(limitsOf)];
}

function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").at(-1);
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.items) return `${typeOf(schema.items)}[]`;
  return schema.type ?? "any";
}
