// Short names for the types in schema.ts, which `npm run types` generates from the daemon's OpenAPI document.

import type { components } from './schema';

type Schemas = components['schemas'];

export type Breakpoint = Schemas['Saved_Breakpoint'];
export type Snapshot = Schemas['Saved_Snapshot'];
export type SnapshotOutline = Schemas['Saved_SnapshotOutline'];
export type Watch = Schemas['Saved_Watch'];
export type DaemonEvent = Schemas['Event'];
export type Device = Schemas['DeviceLoad'];
export type SessionInfo = Schemas['SessionDetail'];
export type BufferInfo = Schemas['BufferInfo'];
export type BufferPage = Schemas['BufferPage'];
/** The page adds `formatted`: the texts in the number format that is chosen, if one is. */
export type Column = Schemas['Column'] & { formatted?: string[] };
export type ChainLink = Schemas['SessionLink'];
export type Diagnostic = Schemas['Diagnostic'];
export type Differences = Schemas['Differences'];
export type EvaluateRequest = Schemas['EvaluateRequest'];
export type Example = Schemas['Example'];
export type Field = Schemas['Field'];
export type FileContent = Schemas['FileContent'];
export type FileHits = Schemas['FileHits'];
export type Finding = Schemas['Finding'];
export type FindingPlace = Schemas['FindingPlace'];
export type FocusRequest = Schemas['FocusRequest'];
export type Form = Schemas['Form'];
export type Job = Schemas['Job'];
export type Kernels = Schemas['Kernels'];
export type LineHits = Schemas['LineHits'];
export type MatrixElement = Schemas['MatrixElement'];
export type NewSnapshot = Schemas['NewSnapshot'];
export type Notation = Schemas['Notation'];
export type Operand = Schemas['Operand'];
export type Origin = Schemas['Origin'];
export type OriginRequest = Schemas['OriginRequest'];
export type Parting = Schemas['Parting'];
export type Peer = Schemas['Peer'];
export type Person = Schemas['Person'];
export type Picture = Schemas['Picture'];
export type Problem = Schemas['Problem'];
export type ProgramRun = Schemas['ProgramDetail'];
export type ProgramStep = Schemas['ProgramStep'];
export type Role = Schemas['Role'];
export type Session = Schemas['Session'];
export type SessionChange = Schemas['SessionChange'];
export type Signature = Schemas['Signature'];
export type StepAction = Schemas['StepAction'];
export type StepRequest = Schemas['StepRequest'];
export type Stop = Schemas['Stop'];
export type Table = Omit<Schemas['Table'], 'columns'> & { columns: Column[] };
export type Tile = Schemas['Tile'];
export type Timeline = Schemas['Timeline'];
export type ThreadState = Schemas['ThreadState'];
