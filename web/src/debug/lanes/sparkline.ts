// Values by thread, as SVG paths. Each bar spans the least to the greatest of its threads, so no spike is lost.

export const SPARK = { width: 32, height: 12 };

export interface Sparkline {
  bars: string;
  /** Where some thread has a NaN or an infinity. */
  alarms: string;
}

/** `low` and `high` are the extremes of the finite numbers. */
export function sparklineOf(numbers: readonly (number | undefined)[], low: number, high: number): Sparkline {
  const { width, height } = SPARK;
  const y = (number: number): number => Math.round((height - 2) * (1 - (number - low) / (high - low || 1)));
  const line = { bars: '', alarms: '' };
  for (let x = 0; x < width; x++) {
    let least = Infinity;
    let most = -Infinity;
    const start = Math.floor((x * numbers.length) / width);
    for (let at = start; at < ((x + 1) * numbers.length) / width; at++) {
      least = Math.min(least, numbers[at] ?? Infinity);
      most = Math.max(most, numbers[at] ?? -Infinity);
    }
    if (least > most) continue;
    // Reaching back to the thread before joins the bars into a line.
    const before = numbers[start - 1] ?? NaN;
    if (Number.isFinite(before)) [least, most] = [Math.min(least, before), Math.max(most, before)];
    if (Number.isFinite(least) && Number.isFinite(most)) line.bars += `M${x + 0.5} ${y(most)}V${y(least) + 2}`;
    else line.alarms += `M${x + 0.5} 0V${height}`;
  }
  return line;
}
