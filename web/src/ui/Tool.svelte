<!-- A button that shows only an icon. -->
<script lang="ts">
  import type { HTMLButtonAttributes } from 'svelte/elements';
  import Icon, { type IconName } from './Icon.svelte';

  const {
    icon,
    label,
    small = false,
    ...rest
  }: { icon: IconName; label: string; small?: boolean } & HTMLButtonAttributes = $props();
</script>

<button type="button" class={['tool', { small }]} title={label} aria-label={label} {...rest}>
  <Icon name={icon} size={small ? 13 : 15} />
</button>
