<!-- A button that asks for files. The same file can be picked twice. -->
<script lang="ts">
  import Icon from './Icon.svelte';

  const {
    label,
    accept,
    multiple = false,
    isFolder = false,
    onpick,
  }: {
    label: string;
    accept?: string;
    multiple?: boolean;
    isFolder?: boolean;
    onpick: (files: File[]) => void;
  } = $props();

  function onchange({ currentTarget }: { currentTarget: HTMLInputElement }): void {
    onpick([...(currentTarget.files ?? [])]);
    currentTarget.value = '';
  }
</script>

<label class="button">
  <Icon name="upload" size={14} />{label}<input
    class="unseen"
    type="file"
    {accept}
    {multiple}
    webkitdirectory={isFolder}
    {onchange}
  />
</label>
