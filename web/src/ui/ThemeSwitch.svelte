<!-- Overrides the system's choice of theme. -->
<script lang="ts">
  import { preferences, theme } from '../lib/preferences.svelte';
  import Tool from './Tool.svelte';

  const other = $derived(theme() === 'dark' ? 'light' : 'dark');
</script>

<Tool icon={other} label="Use the {other} theme" onclick={() => (preferences.theme = other)} />
