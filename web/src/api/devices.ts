// The daemon's devices, by what they can run.

import { answer, api } from './client';
import type { Device } from './types';

export const ENGINES: Record<Device['engine'], string> = { sim: 'Simulator', cuda: 'CUDA', opencl: 'OpenCL' };

export async function devicesFor(isOpenCl: boolean): Promise<Device[]> {
  const { devices } = await answer(api.GET('/devices'));
  return devices.filter(({ engine }) => engine === 'sim' || (engine === 'opencl') === isOpenCl);
}
