<!-- Line icons, in the colour of the text around them. -->
<script lang="ts" module>
  const PATHS = {
    continue: 'M4.5 3v10l8-5z',
    over: 'M2.5 8.5a5.6 5.6 0 0 1 10.6-1.5M13.5 3.5v4h-4',
    into: 'M8 2v7.5M4.8 6.5 8 9.7l3.2-3.2',
    out: 'M8 10V2.5M4.8 5.5 8 2.3l3.2 3.2',
    left: 'M10 4 6 8l4 4',
    right: 'm6 4 4 4-4 4',
    down: 'm4 6 4 4 4-4',
    up: 'm4 10 4-4 4 4',
    close: 'm4 4 8 8M12 4l-8 8',
    plus: 'M8 3v10M3 8h10',
    check: 'm3 8.5 3.2 3.2L13 4.5',
    error: 'M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2',
    warning: 'M8 2.2 14.3 13.3H1.7zM8 6.5v3M8 11.3v.1',
    help: 'M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8M6.2 6.3A1.8 1.8 0 1 1 8 8.2v.7M8 11.2v.1',
    link: 'm6.5 9.5 3-3M7 4.5l1-1a3.1 3.1 0 0 1 4.5 4.5l-1 1M9 11.5l-1 1A3.1 3.1 0 0 1 3.5 8l1-1',
    camera: 'M2 5h2.8L6 3h4l1.2 2H14v8H2zM8 6.8a2 2 0 1 0 0 4 2 2 0 0 0 0-4',
    edit: 'm2.5 13.5.7-3.2L11 2.5 13.5 5l-7.8 7.8zM9.5 4 12 6.5',
    light:
      'M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7',
    dark: 'M13.5 9.5a5.8 5.8 0 1 1-7-7 5 5 0 0 0 7 7',
    download: 'M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10',
    upload: 'M8 11V3M4.8 6 8 2.8 11.2 6M3 13.5h10',
    transpose: 'M2.5 2.5h11v3h-8v8h-3zM13 8.5V10a3 3 0 0 1-3 3H8.5',
    filter: 'M2.5 3.5h11L9.3 8.6v4.2l-2.6-1.3V8.6z',
    trash: 'M3 4.5h10M6.3 4.3V2.7h3.4v1.6M4.3 4.5l.5 9h6.4l.5-9',
    chip: 'M4 4h8v8H4zM6.5 1.8V4M9.5 1.8V4M6.5 12v2.2M9.5 12v2.2M1.8 6.5H4M1.8 9.5H4M12 6.5h2.2M12 9.5h2.2',
    origin: 'M6 3 3 6l3 3M3.2 6H9a3.7 3.7 0 0 1 0 7.4H7',
    columns: 'M2 3h12v10H2zM8 3v10',
    people: 'M8 2.5a2.6 2.6 0 1 0 0 5.2 2.6 2.6 0 0 0 0-5.2M3 13.7a5 4 0 0 1 10 0',
  };
  export type IconName = keyof typeof PATHS;
</script>

<script lang="ts">
  const { name, size = 15, isMirrored = false }: { name: IconName; size?: number; isMirrored?: boolean } = $props();
</script>

<svg viewBox="0 0 16 16" width={size} height={size} aria-hidden="true" class={{ isMirrored }}>
  <path d={PATHS[name]} fill={name === 'continue' ? 'currentColor' : 'none'} />
  {#if name === 'over' || name === 'into' || name === 'out'}
    <circle cx="8" cy={name === 'over' ? 12.3 : 13.4} r="0.8" fill="currentColor" />
  {/if}
</svg>

<style>
  svg {
    flex: none;
    stroke: currentColor;
    stroke-width: 1.5;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  .isMirrored {
    transform: scaleX(-1);
  }
</style>
