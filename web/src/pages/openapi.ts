// As much of OpenAPI as the daemon's own document uses.

import type { operations } from '../api/schema';

export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  enum?: string[];
  items?: Schema;
  allOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
}

type Body = { content?: Record<string, { schema?: Schema }> };

interface Operation {
  operationId: keyof operations;
  tags?: string[];
  summary?: string;
  description?: string;
  parameters?: { name: string; in: string; required?: boolean; description?: string; schema: Schema }[];
  requestBody?: Body;
  responses: Record<string, Body>;
}

export interface Document {
  info: { description: string };
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

export interface Route {
  id: keyof operations;
  method: string;
  path: string;
  tag: string;
  summary: string;
  query?: Schema;
  body?: Schema;
  reply?: Schema;
}

interface Field {
  name: string;
  schema: Schema;
  isRequired: boolean;
}

/** A fork takes the same body and needs none of it, so the schema cannot say this. */
const NEEDED_FOR_A_SESSION = ['files', 'launch'];

function queryOf({ parameters = [] }: Operation): Schema | undefined {
  const query = parameters.filter((parameter) => parameter.in === 'query');
  if (!query.length) return undefined;
  return {
    properties: Object.fromEntries(query.map(({ name, description, schema }) => [name, { ...schema, description }])),
    required: query.filter(({ required }) => required).map(({ name }) => name),
  };
}

function jsonOf(body?: Body): Schema | undefined {
  return body?.content?.['application/json']?.schema;
}

function bodyOf(document: Document, { operationId, requestBody }: Operation): Schema | undefined {
  const body = jsonOf(requestBody);
  return body && operationId === 'create_session'
    ? { ...resolved(document, body), required: NEEDED_FOR_A_SESSION }
    : body;
}

export function routesOf(document: Document): Route[] {
  return Object.entries(document.paths).flatMap(([path, byMethod]) =>
    Object.entries(byMethod).map(([method, operation]) => ({
      id: operation.operationId,
      method: method.toUpperCase(),
      path,
      tag: operation.tags?.[0] ?? 'other',
      summary: [operation.summary, operation.description].join(' '),
      query: queryOf(operation),
      body: bodyOf(document, operation),
      reply: jsonOf(operation.responses['200']),
    })),
  );
}

function resolved(document: Document, schema: Schema): Schema {
  return document.components.schemas[schema.$ref?.split('/').pop() ?? ''] ?? schema;
}

/** The fields of an object, or of the objects in a list. */
export function fieldsOf(document: Document, schema: Schema): Field[] {
  const { properties = {}, required = [], allOf = [], oneOf = [], items } = resolved(document, schema);
  return [
    ...Object.entries(properties).map(([name, schema]) => ({ name, schema, isRequired: required.includes(name) })),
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
