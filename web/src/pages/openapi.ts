// As much of OpenAPI as the daemon's own document uses.

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  enum?: string[];
  items?: Schema;
  allOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
}

type Body = { content?: Record<string, { schema?: Schema }> };

interface Operation {
  tags?: string[];
  summary?: string;
  description?: string;
  parameters?: { name: string; in: string; description?: string; schema: Schema }[];
  requestBody?: Body;
  responses: Record<string, Body>;
}

export interface Document {
  info: { description: string };
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

interface Route {
  method: string;
  path: string;
  tag: string;
  summary: string;
  parts: [title: string, schema: Schema][];
}

export function routesOf({ paths }: Document): Route[] {
  return Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(
      ([method, { tags, summary, description, parameters = [], requestBody, responses }]) => {
        const query = parameters
          .filter((own) => own.in === 'query')
          .map(({ name, description, schema }) => [name, { ...schema, description }]);
        const json = (body?: Body): Schema | undefined => body?.content?.['application/json']?.schema;
        const parts = {
          Query: query.length ? { properties: Object.fromEntries(query) } : undefined,
          Body: json(requestBody),
          Reply: json(responses['200']),
        };
        return {
          method: method.toUpperCase(),
          path,
          tag: tags?.[0] ?? 'other',
          summary: [summary, description].join(' '),
          parts: Object.entries(parts).filter((part): part is [string, Schema] => part[1] !== undefined),
        };
      },
    ),
  );
}

function resolved(document: Document, schema: Schema): Schema {
  return document.components.schemas[schema.$ref?.split('/').pop() ?? ''] ?? schema;
}

/** The fields of an object, or of the objects in a list. */
export function fieldsOf(document: Document, schema: Schema): [string, Schema][] {
  const { properties = {}, allOf = [], oneOf = [], items } = resolved(document, schema);
  return [
    ...Object.entries(properties),
    ...[...allOf, ...oneOf, ...(items ? [items] : [])].flatMap((part) => fieldsOf(document, part)),
  ];
}

export function typeOf(document: Document, schema: Schema): string {
  const { type = 'any', items, oneOf, enum: words } = resolved(document, schema);
  if (words) return words.map((word) => `"${word}"`).join(' | ');
  if (schema.$ref) return schema.$ref.split('/').pop() ?? '';
  return items
    ? `${typeOf(document, items)}[]`
    : (oneOf?.map((own) => typeOf(document, own)) ?? [type].flat()).join(' | ');
}
