// Grids and blocks have x varying fastest. Arrays have their last index varying fastest.

export type Dim3 = readonly number[];

export function volume(shape: Dim3): number {
  return shape.reduce((product, extent) => product * extent, 1);
}

export function linear([x = 0, y = 0, z = 0]: Dim3, [width = 1, height = 1]: Dim3): number {
  return x + width * (y + height * z);
}

export function coordinates(index: number, [width = 1, height = 1]: Dim3): number[] {
  return [index % width, Math.floor(index / width) % height, Math.floor(index / width / height)];
}

/** How many dimensions count: trailing ones do not. */
export function rank(shape: Dim3): number {
  return Math.max(1, shape.findLastIndex((extent) => extent > 1) + 1);
}

/** `17` in one dimension, `(1,1)` in two. */
export function placeName(at: Dim3, shape: Dim3): string {
  return rank(shape) === 1 ? String(at[0]) : `(${at.slice(0, rank(shape)).join(',')})`;
}

export function shapeName(shape: Dim3): string {
  return shape.slice(0, rank(shape)).join('×');
}

/** `[3][7]` */
export function subscripts(index: number, shape: readonly number[]): string {
  return shape.map((extent, axis) => `[${Math.floor(index / volume(shape.slice(axis + 1))) % extent}]`).join('');
}

export function range(start: number, end: number): number[] {
  return Array.from({ length: Math.max(0, end - start) }, (_, offset) => start + offset);
}

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}

/** `0–3, 8, 10–11`, from ascending numbers. */
export function runsOf(numbers: readonly number[]): string {
  const edge = (number: number, at: number): string => {
    const follows = numbers[at - 1] === number - 1;
    const continues = numbers[at + 1] === number + 1;
    return follows ? (continues ? '' : `–${number}`) : `${at ? ', ' : ''}${number}`;
  };
  return numbers.map(edge).join('');
}
