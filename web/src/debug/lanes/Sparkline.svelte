<!-- Values by thread. Each bar spans the least to the greatest of its threads, so no spike is lost. -->
<script lang="ts">
  const { numbers }: { numbers: (number | undefined)[] } = $props();
  const [WIDTH, HEIGHT] = [32, 12];

  const paths = $derived.by(() => {
    const finite = (list: typeof numbers): number[] =>
      list.filter((number): number is number => Number.isFinite(number));
    const all = finite(numbers);
    const [low, high] = [Math.min(...all), Math.max(...all)];
    const y = (number: number): number => (HEIGHT - 2) * (1 - (number - low) / (high - low || 1));
    let [bars, alarms] = ['', ''];
    for (let x = 0; x < WIDTH; x++) {
      const own = numbers.slice(
        Math.floor((x * numbers.length) / WIDTH),
        Math.ceil(((x + 1) * numbers.length) / WIDTH),
      );
      const values = finite(own);
      if (own.some((number) => number !== undefined && !Number.isFinite(number))) alarms += `M${x + 0.5} 0V${HEIGHT}`;
      else if (values.length) bars += `M${x + 0.5} ${y(Math.max(...values))}V${y(Math.min(...values)) + 2}`;
    }
    return { bars, alarms };
  });
</script>

<svg width={WIDTH} height={HEIGHT} aria-hidden="true">
  <path d={paths.bars} stroke="var(--accent)" />
  <path d={paths.alarms} stroke="var(--error)" />
</svg>

<style>
  svg {
    flex: none;
  }
</style>
