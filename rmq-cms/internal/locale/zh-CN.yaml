# The frame
nav.skip: 跳到正文
nav.menu: 菜单
nav.overview: 概览
nav.messages: 消息
nav.dead: 死信
nav.jobs: 批量任务
nav.reconcile: 对账
nav.outboxes: 发件箱
nav.settings: 配置
nav.queues: 队列
nav.topics: 主题
nav.producers: 生产者
nav.access: 权限
nav.users: 用户
nav.roles: 角色
nav.tokens: API 令牌
nav.audit: 审计日志
nav.reference: API 参考
nav.logout: 退出登录
nav.language: 语言
nav.theme: 外观
theme.auto: 跟随系统
theme.light: 浅色
theme.dark: 深色
live.toggle: 开启或关闭自动刷新
live.on: 自动刷新
live.off: 刷新已关闭
live.held: 操作中，暂不刷新
live.stale: 连接中断
live.down: 服务暂不可用
pager.label: 分页
pager.first: 第一页
pager.next: 下一页

# Time
time.zone: 时间均按 {{.Zone}} 时区显示。
time.now: 刚刚
time.soon: 即将
time.ago: "{{.Span}}前"
time.ahead: "{{.Span}}后"
time.due: "{{.Relative}}（{{.Time}}）"
span.seconds: "{{.Count}} 秒"
span.minutes: "{{.Count}} 分钟"
span.hours: "{{.Count}} 小时"
span.days: "{{.Count}} 天"

# Buttons
button.back: 返回
button.bulk: 批量操作
button.cancel: 取消
button.clear: 清除
button.copied: 已复制
button.copy: 复制
button.create: 创建
button.delete: 删除
button.done: 完成
button.download: 下载
button.edit: 编辑
button.export: 导出
button.pause: 暂停
button.remove: 移除
button.resume: 恢复
button.retry: 重试
button.save: 保存
button.search: 搜索
button.stop: 停止

# Outcomes and errors
flash.saved: 已保存 {{.Name}}。
flash.deleted: 已删除 {{.Name}}。
flash.paused: 已暂停 {{.Name}}，它仍会接收消息。
flash.resumed: 已恢复 {{.Name}}。
flash.job_started: 任务已启动，关闭页面不影响执行。
flash.job_stopped: 任务已停止。
flash.job_had_ended: 任务此前已经结束，无需停止。
flash.dead_again: 消息随即成为死信，详情见其原因。
flash.test_sent: 测试消息已保存。
flash.password: 密码已修改，你的其他会话已退出。
flash.refused: 操作未执行。
error.title: 出错了
error.forged: 该表单并非来自当前会话的页面，请刷新页面后重试。
error.needs: 需要“{{.Permission}}”权限。
error.no_page: 该地址没有对应的页面。
error.unreadable: 无法读取表单。
code.INVALID: 请求无效
code.FORBIDDEN: 没有权限
code.NOT_FOUND: 未找到
code.CONFLICT: 状态已变化
code.TOO_LARGE: 超出大小限制
code.UNAVAILABLE: 服务暂不可用
code.INTERNAL: 内部错误
invalid.duration: 请填写数字加单位（ms、s、m、h、d 或 w），例如 90s、1h30m 或 7d。
invalid.file_and_text: 请选择文件或粘贴清单，二者只能选一。
invalid.headers: "每行填写一个 name=value。如果值中确实含有逗号或引号，请用 JSON，例如 {\"note\": \"a, b=c\"}。"
invalid.headers.twice: 同一个消息头在这里只能有一个值。如需匹配另一个值，请再添加一个绑定。
invalid.headers.empty: 请至少填写一个消息头。如果确实不需要任何消息头，请填写 {}。
invalid.headers.unread: 这种类型的主题不看消息头。请清空它们，或把类型改为 Headers。
invalid.key.unread: 这种类型的主题不看路由键。请清空它，或改用其他类型。
invalid.key.empty: 请填写路由键。如果只想匹配没有路由键的消息，请填写 ""。
invalid.key.space: 每个绑定只有一个路由键，多个路由键请分别添加绑定。如果路由键确实含有空格或逗号，请加上双引号。
invalid.key.direct: Direct 主题不支持通配符。请把类型改为 Topic，或给路由键加上双引号以按原样匹配。
invalid.key.wildcard: "* 和 # 只能代表完整的单词，例如 order.* 或 order.#。如需匹配字符本身，请给路由键加上双引号。"
invalid.queue.unknown: 没有这个名称的队列。
invalid.binding: 表单没有指明绑定，请重新打开页面。
invalid.integer: 请填写整数，例如 1000。
invalid.number: 请填写数字，例如 50 或 0.5。
invalid.positive: 必须大于 0。
invalid.repeat: 两次输入的密码不一致。
invalid.secret_and_removal: 设置新密钥和删除已保存的密钥，只能选择其一。
invalid.secret_headers: "每行填写一个请求头，名称不能重复，例如 X-Api-Key: value。"
invalid.stale: 打开此表单后，设置已被他人修改。表单现已合并对方和你的修改，请检查后再次保存。
invalid.stale.secret: 打开此表单后，设置已被他人修改，但表单中可见的值都没有变，对方可能更换了密钥或密码。再次保存即可继续。
invalid.deleted: 打开此表单后，它已被他人删除。
invalid.deleted.recreate: 打开此表单后，它已被他人删除。再次保存将重新创建它，但原有的密钥不会恢复。
invalid.foreign_name: 你的角色只覆盖这些名称：{{.Patterns}}
invalid.taken: 该名称已被使用。
invalid.time: 请填写日期和时间，例如 2030-01-02T15:04。
change.setting: 设置项
change.from: 打开表单时
change.to: 现在
change.yours: 你也修改了此项，表单保留了你的值：{{.Value}}
draft.restored: 表单已恢复你此前输入的内容，尚未保存。
draft.forget: 重新填写
draft.retype: 密钥和密码不会保留，请重新输入。
draft.unreachable: 无法连接服务，表单没有提交。
draft.unreachable.hint: 你输入的内容仍在，请稍后再试。
draft.signed_out: 会话已结束
draft.signed_out.hint: 你输入的内容仍在。请在新标签页中重新登录，然后回到这里再按一次按钮。

# Signing in
login.title: 登录
login.name: 用户名
login.password: 密码
login.token: API 令牌
login.use_password: 使用密码登录
login.use_token: 使用 API 令牌登录
login.wrong: 用户名或密码错误。
login.wrong_token: 令牌不存在、已过期或已吊销。
login.first: 首次启动？admin 的密码在数据目录的 credentials.json 中。
login.throttled: 失败次数过多，请几分钟后再试。
account.kind.user: 以用户身份登录
account.kind.token: 以 API 令牌登录
account.rights: 你的权限
account.change: 修改密码

# States
state.prepared: 待确认
state.prepared.hint: 等待生产者确认
state.ready: 待投递
state.ready.hint: 等待发出
state.sent: 已投递
state.sent.hint: 等待消费者应答
state.in_doubt: 存疑
state.in_doubt.hint: 需要人工裁定
state.dead: 死信
state.dead.hint: 需要重放或丢弃
state.done: 已完成
state.routed: 已路由
state.cancelled: 已取消
state.discarded: 已丢弃

# The overview
overview.fine: 一切正常，没有卡住的消息。
overview.search: 查找队列
overview.no_match: 没有匹配的队列
overview.no_match.hint: 试试只输入名称的一部分。
list.no_match: 没有匹配的名称
topics.search: 查找主题
producers.search: 查找生产者
health.broker_up: Broker 正常
health.broker_down: Broker 不可用
health.broker_none: 未配置 Broker
health.scheduler_up: 调度器运行中
health.scheduler_never: 未发现调度器
health.scheduler_seen: 调度器最后出现于 {{.When}}
health.scheduler_unknown: 调度器状态未知
warning.shard_down: 数据库分片 {{.Shard}} 不可用
warning.shard_down.hint: 该分片上的消息将等待，且未计入各项数量。其他消息照常处理。
warning.first_shard_down: 数据库分片 {{.Shard}} 不可用
warning.first_shard_down.hint: 该分片上的消息将等待，且未计入各项数量。图表以及调度器和发件箱的状态也保存在该分片上，因此暂时无法显示。
warning.broker_down: Broker 不可用。消息均已保存，恢复后会自动发出。
warning.no_scheduler: 最近一分钟内未发现调度器
warning.no_scheduler.hint: 在 rmq-schedule 启动之前，回查、重发和清理都不会进行。
warning.consumers_silent: "{{.Queue}} 的消息被取走了，但近期没有消费者应答"
warning.consumers_silent.hint: 消费者必须应答每条消息，处理较慢时还要续租，否则消息会被重发。如果它们直接读取 RabbitMQ 且未接入 RMQ，请把“完成条件”设为“Broker 确认”。
warning.depth_unreadable: "{{.Queue}} 不再重发未应答的消息"
warning.depth_unreadable.hint: RMQ 无法读取其 RabbitMQ 队列的深度。请检查该队列，以及 RMQ 所用账号对它的权限。
warning.queue_mismatch: "{{.Queue}} 的设置与其 RabbitMQ 队列不一致"
warning.queue_mismatch.hint: 该队列无法更改，将按原样使用。请修改设置，或等 RabbitMQ 队列排空后将其删除。
alert.dead: "{{.Queue}} 中有 {{.Count}} 条死信"
alert.dead.topics: 主题中有 {{.Count}} 条死信
alert.in_doubt: "{{.Queue}} 中有 {{.Count}} 条存疑消息"
alert.in_doubt.topics: 主题中有 {{.Count}} 条存疑消息
alert.reason: 其中一条：{{.Reason}}
alert.stalled: "{{.Queue}} 没有消息完成，有一条已等待 {{.Span}}"
alert.omitted: 另有 {{.Count}} 个问题未能在此列出
alert.omitted.hint: 有消息卡住的队列排在下表最前面，各队列的页面会列出它自己的问题。
alert.unchecked: Broker 未能告知 {{.Count}} 个队列是否有消费者
trouble.stalled: 没有消息完成
trouble.unattended: 没有消费者
alert.open_oldest: 查看该消息
alert.review: 查看
alert.open_queue: 打开队列
alert.paused: "{{.Queue}} 已暂停"
alert.paused.waiting: "{{.Count}} 条消息在等待队列恢复。"
alert.unattended: "{{.Queue}} 没有消费者"
alert.unattended.waiting: "{{.Count}} 条消息积压在 Broker 中。"
chart.throughput: 吞吐量
chart.failures: 失败
chart.unit: 每分钟
chart.totals: 最近一小时合计
chart.confirmed: 已确认
chart.failed: 投递失败

# Columns
column.action: 操作
column.actions: 操作
column.actor: 操作者
column.attempts: 投递次数
column.consumers: 消费者
column.count: 数量
column.created: 创建时间
column.depth: Broker 积压
column.destination: 目的地
column.died: 死亡时间
column.filter: 筛选条件
column.first: 最早死亡
column.id: 消息 ID
column.job: 任务
column.key: 业务键
column.last: 最近死亡
column.last_hour: 最近一小时
column.last_login: 最近登录
column.last_used: 最近使用
column.message: 消息
column.oldest: 最久等待
column.producer: 生产者
column.progress: 进度
column.queue: 队列
column.reason: 原因
column.started: 开始时间
column.state: 状态
column.target: 对象
column.time: 时间
column.topic: 主题

# Lists of messages
filter.from: 创建不早于
filter.to: 创建早于
filter.died_from: 死亡不早于
filter.died_to: 死亡早于
filter.reason_text: 原因包含
filter.own: 仅显示主题自身的消息，不含各队列的投递
filter.own.tag: （不含投递）
filter.changed_from: 进入当前状态不早于
filter.changed_to: 进入当前状态早于
filter.job: 仅显示此任务改动过的消息
filter.reason: 仅显示此原因的消息
filter.clear: 清除筛选条件
filter.everything: 所有队列和主题
filter.tag: "{{.Name}}：{{.Value}}"
messages.all: 全部
messages.none: 还没有消息
messages.none.hint: 生产者发送消息后，会立即显示在这里。也可以在队列页面发送测试消息。
messages.no_match: 没有匹配的消息
messages.no_match.hint: ID 和业务键须完全一致。已结束的消息过了保留期会被删除。
messages.further: 这一段消息中没有匹配项
messages.further.hint: 翻到下一页，可继续搜索更早的消息。
dead.about: 按原因分组，其中的 ID 和数字已隐去。死信会一直保留，直到有人处理。
dead.none: 没有死信
dead.none.hint: 投递次数用尽，或消费者报告永久失败时，消息会成为死信。
dead.example: 最近一条：{{.Reason}}
dead.capped: 这里只对最新的死信分组，批量任务会处理全部匹配的消息。
dead.reasons: 展开其中 {{.Count}} 种具体原因
dead.omitted: 另有 {{.Count}} 个较小的分组未显示。
dead.search_all: 搜索全部死信

# One message
message.details: 详情
message.body: 消息体
message.properties: 消息属性
message.decompressed: 此处显示解压后的消息体，下载得到的是发送时的原始内容。
message.headers: 消息头
message.timeline: 时间线
message.deliveries: 各队列的投递
message.parent: 来源消息
message.checks: 回查次数
message.reason: 原因：{{.Reason}}
message.by: 操作者：{{.Actor}}
message.out_of: "{{.Used}} / {{.Most}}"
message.bytes: "{{.Count}} 字节"
message.cut: 仅显示前 {{.Count}} 字节，完整内容请下载。
message.withheld: 查看消息体、消息属性和消息头需要“查看消息体”权限。
message.open_earlier: 查看前一条消息
next.check: 如果生产者仍未确认或取消，RMQ {{.When}}发起回查。
next.checking: RMQ 正在向生产者询问事务是否已提交。
next.doubt: 如果生产者仍未确认或取消，消息{{.When}}转为存疑。
next.decide: 消息将保持存疑，直到生产者或运维人员确认或取消。
next.deliver: 消息已到期，正按顺序发出。
next.sending: 一份副本正在发出。
next.delayed: 这是延时消息，{{.When}}到期。
next.retry: 下一次投递{{.When}}到期。
next.paused: 消息已到期，正等待队列恢复。
next.waits_behind: 同一业务键的更早消息完成或被丢弃后，它才会到期。
next.pull: 消息正等待消费者拉取。
next.broker_down: Broker 恢复后消息即会发出，等待不消耗投递次数。
next.handed_over: 消息由 {{.Consumer}} 移交，将在它消费该队列时发出。重发后任何消费者均可接收。
next.held: 消息自 {{.Since}} 起在消费者 {{.Consumer}} 上排队等待处理。
next.running: 消息自 {{.Since}} 起由消费者 {{.Consumer}} 处理中。
next.depth_unreadable: 如果消费者未应答，消息将一直暂缓重发，直到 RMQ 能读取其 RabbitMQ 队列的深度。
next.resend: 如果消费者未应答，下一次投递{{.When}}到期。
next.die: 如果消费者未应答，消息{{.When}}转为死信。
next.mend: 消息将保持死信状态，直到运维人员重发或丢弃。
next.deliveries: 各队列的投递独立进行，全部删除后，本消息随之删除。
next.purge: 消息已结束，{{.When}}删除。
note.in_broker: 如果届时消息仍在 Broker 中，RMQ 会继续等待。
note.paused: 队列已暂停，恢复之前不会发出。
note.broker_down: Broker 不可用，恢复之前不会发出。
note.no_scheduler: 当前没有调度器在运行，这一步要等调度器启动。
note.late_confirm: 如果生产者在此之前确认，消息仍会被投递。
event.created: 已创建
event.confirmed: 已确认
event.sent: 最近一次投递
event.check_yes: 回查结果：已提交
event.check_no: 回查结果：已回滚
event.check_unknown: 回查结果：未知
event.in_doubt: 转为存疑
event.late_confirm: 取消后收到生产者的确认
event.late_call_off: 生产者撤回过晚，消息已完成
event.called_off: 生产者已撤回
event.late_ack: 丢弃后收到消费者应答
event.failed: 消费者处理失败
event.refused: 被 Broker 或 Webhook 拒绝
event.silence: 未收到应答
event.held: 暂缓重发
event.recovered: 投递中断，已恢复
event.lease_expired: 消费者的租约已过期，不消耗投递次数
event.handed_over: 消费者已将消息移交给 RMQ
event.dead: 转为死信
event.cancelled: 已取消
event.rechecked: 已请求重新回查
event.resent: 已重发
event.replayed: 已重放
event.restored: 丢弃已撤销
event.redelivered: 已重新投递；已处理过它的收件箱会跳过
event.run_again: 已重新投递，并要求再次执行
event.backfilled: 已从主题补发
event.discarded: 已丢弃
action.resend: 重发
action.resend.title: 重发这条消息？
action.resend.hint: 消息会立即到期，死信和已丢弃的消息将重新计算投递次数。暂停、限速或同一业务键的更早消息仍会让它等待。消费者可能收到重复消息。
action.resend.done: 已接受重发，下一步见下方。
action.redeliver: 重新投递
action.redeliver.title: 再次投递这条已完成的消息？
action.redeliver.hint: 消息 ID 不变，尝试次数重新计算。没有收件箱的消费者无论如何都会再次处理它。
action.redeliver.done: 重新投递已记录，下一步见下方。
action.discard: 丢弃
action.discard.title: 丢弃这条消息？
action.discard.hint: RMQ 将不再投递它。只要尚未开始处理，Go SDK 以及先调用 extend 的消费者都不会处理它；其他消费者仍可能处理已发出的副本。7 天内仍可重发；若队列的保留期更长，则以保留期为准。
action.discard.done: 消息已丢弃。
action.confirm: 确认投递
action.confirm.title: 生产者的事务已提交？
action.confirm.hint: 请先核实事务确已提交。确认后消息会被投递，无法撤回。
action.confirm.done: 消息已确认。
action.cancel: 取消消息
action.cancel.title: 生产者的事务已回滚？
action.cancel.hint: 请先核实事务确已回滚。取消后消息不会被投递，除非生产者随后自行确认。
action.cancel.done: 消息已取消。
action.recheck: 重新回查
action.recheck.title: 重新向生产者回查？
action.recheck.hint: 将按当前配置的回查地址重新开始回查。
action.recheck.done: RMQ 将重新回查。

# Bulk jobs
bulk.replay: 重放
bulk.replay.hint: 死信将被再次投递，并重新计算投递次数。按“已丢弃”状态筛选时，则重放已丢弃的消息。
bulk.replay.start: 开始重放
bulk.retry: 立即重试
bulk.retry.hint: 待投递和已投递的消息将立即到期。暂停或限速仍会让它们等待，延时消息会被跳过。
bulk.retry.start: 开始重试
bulk.recheck: 重新回查
bulk.recheck.hint: RMQ 将重新向生产者回查存疑的消息。
bulk.recheck.start: 开始回查
bulk.discard: 丢弃
bulk.discard.hint: 匹配的待投递、已投递消息和死信都将被丢弃。尚未开始处理的消息，Go SDK 以及先调用 extend 的消费者都不会处理；其他消费者仍可能处理已发出的副本。7 天内可撤销此任务；若队列的保留期更长，则以保留期为准。
bulk.discard.start: 开始丢弃
bulk.redeliver: 重新投递
bulk.redeliver.hint: 已完成的消息会再次投递，ID 不变。没有收件箱的消费者无论如何都会再次处理它们。
bulk.redeliver.start: 重新投递这些消息
bulk.undo: 撤销
bulk.undo.hint: 该任务丢弃且此后未再变动的消息会恢复。原先是死信的仍恢复为死信，并保留原因；其余消息会被投递。
bulk.undo.start: 恢复这些消息
bulk.backfill: 补发
bulk.backfill.hint: 把主题中仍保存着、与队列的绑定匹配、且该队列从未收到过的消息，按原顺序补发给它。
bulk.backfill.start: 开始补发
backfill.title: 从 {{.Name}} 补发
backfill.count: 统计消息数
backfill.none: 没有可补发的队列
backfill.none.hint: 请先把你有权操作的队列绑定到此主题。
field.inbox: 如果收件箱已记录过该消息
inbox.skip: 跳过
inbox.skip.hint: 仅当收件箱没有记录时才会执行。如果消费者未经收件箱就应答了消息，请选此项。
inbox.run: 再次执行
inbox.run.hint: 会再次执行。如果第一次已经生效，就会生效两次。
job.to_queue: 目标队列：{{.Queue}}
job.kept_from: 保留期止于 {{.Time}}。更早的部分消息已被清理，无法处理。
jobs.about: 关闭页面或重启服务都不会中断任务。
jobs.none: 还没有批量任务
jobs.none.hint: 可以从消息搜索结果或死信分组发起。
job.new: 新建批量任务
job.new.hint: 启动之前不会改动任何消息。
job.matches: 匹配 {{.Count}} 条消息
job.no_action: 该状态的消息没有可用的批量操作。
job.see_messages: 查看消息
job.title: 批量任务：{{.Action}}
job.changed: 已处理
job.skipped: 已跳过
job.skip: "{{.Count}} 条：{{.Reason}}"
job.last_skip: 最近跳过的原因
job.ended: 结束时间
job.state.running: 进行中
job.state.done: 已完成
job.state.stopped: 已停止
job.state.failed: 失败

# Queues, topics and producers
queues.about: 消息的去向，以及回查和重发的规则。
queues.none: 还没有队列
queues.none.hint: 先声明队列，生产者才能向它发送消息。
start.create: 创建一个队列，只需填写名称。
start.send: 在队列页面发送一条测试消息。
start.code: 把该页面上的 Go 或 curl 代码复制到你的程序中。
queue.new: 新建队列
queue.paused: 已暂停
queue.no_check: 未配置回查地址。一直未确认的预消息会转为存疑，除非它指定的生产者配置了回查地址。
queue.topics: 向它分发消息的主题
test.title: 发送测试消息
test.about: 这是一条真实的消息，队列的消费者会收到它。
test.key: 业务键（可选）
test.send: 发送
snippet.title: 在代码中使用
snippet.about: 把 API 令牌放入环境变量 RMQ_TOKEN 后，各段代码即可运行。消费者会取走队列中真实的消息。
snippet.go_send: Go：发送
snippet.go_consume: Go：消费
snippet.go_consume.broker: Go：消费（RMQ_AMQP 为 RabbitMQ 的地址）
snippet.curl_send: curl：发送
snippet.curl_receive: curl：接收
snippet.curl_ack: curl：应答（ID 为收到的消息的 ID）
topics.about: 主题会把每条消息分发给绑定规则匹配的所有队列。
topics.none: 还没有主题
topics.none.hint: 多个服务需要同一条消息时，可以使用主题。
topic.new: 新建主题
topic.bindings: 绑定
topic.add: 添加绑定
topic.pick: 选择队列
topic.hidden: 你无权查看的队列的绑定：{{.Count}} 个。它们保持不变。
topic.unbound: 没有绑定
topic.more: 另有 {{.Count}} 个
topic.type.topic: "Topic：用 * 和 # 匹配路由键"
topic.type.direct: Direct：路由键完全一致
topic.type.fanout: Fanout：所有绑定的队列
topic.type.headers: Headers：按消息头匹配
match.all: 全部匹配
match.any: 任一匹配
rule.every: 接收所有消息。
rule.none: 不接收任何消息，因为它要求任一消息头匹配，却没有列出消息头。
rule.no_key: 接收没有路由键的消息。
rule.key: 接收路由键恰好为 {{.Key}} 的消息。
rule.pattern: 接收路由键符合 {{.Key}} 的消息，其中 * 代表一个单词，# 代表任意多个单词。
rule.all: 以下条件全部满足时接收：{{.Conditions}}。
rule.any: 以下条件任一满足时接收：{{.Conditions}}。
rule.header: 消息头 {{.Name}} 为 {{.Value}}
rule.and: ，且
rule.or: ，或
bind.button: 绑定队列
bind.title: 把队列绑定到 {{.Name}}
bind.about: 从现在起确认的消息，匹配的都会分发到该队列。
unbind.button: 解除绑定
unbind.title: 解除与 {{.Name}} 的这个绑定？
unbind.text: 解除后队列不再通过它收到消息，已有的消息不受影响。不匹配任何绑定的消息将成为死信。
flash.bound: 已把 {{.Queue}} 绑定到 {{.Name}}。
flash.unbound: 已解除与 {{.Name}} 的绑定。
trial.title: 哪些队列会收到这条消息？
trial.about: 按上方当前填写的绑定试算，不会发送消息，也不会保存。
trial.button: 试一试
trial.none: 没有队列会收到它，消息将成为死信。
trial.none.seen: 你有权查看的队列都不会收到它。
producers.about: 指定了生产者的预消息，由该生产者应答回查。
producers.none: 还没有生产者
producers.none.hint: 多个服务向同一队列发送消息、各自只了解自己的事务时，请分别声明生产者。
producer.new: 新建生产者
target.rabbitmq: RabbitMQ 队列
target.pull: 消费者拉取
target.exchange: RabbitMQ 交换机
target.webhook: Webhook
done_on.consumer: 消费者应答
done_on.broker: Broker 确认
delete.title: 删除 {{.Name}}？
delete.queue: 删除后生产者无法再向它发送消息。仍有未结束的消息或被主题绑定时，不能删除。
delete.topic: 删除后生产者无法再向它发送消息，它的全部绑定也会移除。已分发到队列的消息仍会投递。主题自身仍有预消息、存疑消息或死信时，不能删除。
delete.topic.hidden: 其中包括你无权查看的队列的绑定：{{.Count}} 个。
delete.producer: 删除后消息无法再指定它。仍有未确认的消息时，不能删除。
delete.user: 该用户的会话将结束，审计记录会保留。
delete.role: 仍有用户或令牌使用该角色时，不能删除。
delete.token: 所有使用它的程序将在 5 秒内被拒绝访问。

# Forms
form.general: 基本信息
form.delivery: 投递
form.check: 回查
form.secret_stored: 已保存，留空则不修改。
form.secret_typed: 留空则保存刚才输入的内容。
form.see_below: 请修改标出的字段。
form.read_only: 你的角色只能查看，不能修改。
field.name: 名称
field.description: 描述
field.target: 投递方式
field.exchange: 交换机
field.exchange.hint: 须已存在于 RabbitMQ 中。
field.queue_type: 队列类型
field.queue_type.hint: RMQ 创建 RabbitMQ 队列时使用。如果消费者声明队列时不带参数，请选择经典队列。已有队列的类型不会改变。
queue_type.any: 仲裁队列，或沿用已有队列
queue_type.quorum: 仲裁队列
queue_type.classic: 经典队列
queue_type.vhost_default: 虚拟主机的默认类型
field.max_priority: 最高优先级
field.max_priority.hint: 为经典队列启用优先级，取值 1 到 255。留空表示不启用。
field.target_queue: 交换机绑定的队列
field.target_queue.hint: 消费者读取的 RabbitMQ 队列。完成条件为消费者应答时必填，以免积压的消息被重发。
field.webhook_url: Webhook 地址
field.webhook_timeout: Webhook 超时
field.webhook_timeout.hint: 单次请求的最长时间，不超过 5m。
field.done_on: 完成条件
field.resend: 重发间隔
field.resend.hint: 各次投递之间的等待时间。最后一次仍失败则转为死信。
field.ack_timeout: 应答超时
field.ack_timeout.hint: 无人应答的消息至少等待这么久才会重发。
field.rate: 限速
field.rate.hint: 每秒投递的条数，所有副本合计。
field.retention: 保留期
field.retention.hint: 已完成的消息保留多久。
field.ordered: 有序
field.ordered.hint: 同一业务键的消息按确认顺序逐条投递。
field.check_url: 回查地址
field.check_url.hint: RMQ 把未确认的消息 POST 到此地址，询问事务是否已提交。
field.check_after: 首次回查等待
field.check_timeout: 回查超时
field.check_attempts: 最多回查次数
field.secret: 签名密钥
field.secret.hint: 可选。用于给请求签名。如果填写的是普通文本，保存后会显示一次它的 whsec_ 格式。
field.generate_secret: 生成新的签名密钥
field.generate_secret.hint: 保存后只显示一次。
field.secret_headers: 保密请求头
field.secret_headers.hint: "可选。每行一个，例如 Authorization: Basic user:password 或 X-Api-Key: value。保存后只显示名称。已保存的请求头会保留，但修改地址时需要重新填写。"
field.remove_secret_header: 删除已保存的请求头 {{.Name}}
field.forget_secret: 不保存刚才输入的密钥或密码
value.signed_twice: 使用两个密钥签名
field.end_overlap: 不再使用上一个密钥签名
field.end_overlap.hint: 请在所有接收方都换用当前密钥后，或上一个密钥泄露时勾选。
field.no_overlap: 更换密钥时，立即停用旧密钥
field.no_overlap.hint: 密钥泄露时请勾选。否则请求会同时带有新旧两个签名，接收方可以逐个切换。
field.remove_secret: 删除已保存的密钥
secret.once: 请立即复制，交给接收方
secret.once.hint: 这是 Standard Webhooks 库所需格式的签名密钥，只显示这一次。
secret.of_check: 回查地址的签名密钥
secret.of_webhook: Webhook 的签名密钥
field.type: 类型
field.routing_key: 路由键
field.match: 匹配方式
field.limit: 数量上限
field.limit.hint: 可先少量试做：处理到这个数量即停止。
field.job_rate: 每秒条数
field.job_rate.hint: 避免压垮刚恢复的消费者。
field.reason: 原因（可选）
field.reason.hint: 会记入时间线和审计日志。
field.current_password: 当前密码
field.new_password: 新密码
field.new_password.hint: 至少 10 个字符。
field.repeat: 再次输入
field.disabled: 已停用
field.disabled.hint: 该用户的会话将结束，且无法再登录。
field.permissions: 权限
field.patterns: 名称范围
field.patterns.hint: 队列、主题和生产者的名称，用空格分隔。* 代表任意文本，例如 orders.*
field.expires: 过期时间
field.expires.hint: 留空表示永不过期。
value.active: 正常
value.by_key: 按业务键
value.default: 默认
value.every_name: 所有名称
value.expired: 已过期
value.never: 永不过期
value.no_limit: 不限
value.one_attempt: 只投递一次
value.signed: 已签名
value.yes: 是

# Access
users.about: 可以登录控制台的人员。
users.none: 还没有用户
users.none.hint: 为每个人创建用户，审计日志才能记录是谁操作的。
user.new: 新建用户
roles.about: 角色是一组权限，可限定名称范围。任何人都不能授予超出自身的权限。
role.new: 新建角色
role.built_in: 内置
role.built_in.hint: 内置角色不可修改。
role.about.admin: 全部权限
role.about.operator: 查看并处理消息
role.about.viewer: 查看配置和消息，不含消息体
role.about.auditor: 查看审计日志、配置和消息，不含消息体
role.about.application: 收发消息，并自行声明队列和主题
role.about.producer: 发送消息
role.about.consumer: 接收并应答消息
role.about.scheduler: 供 rmq-schedule 使用
permission.produce: 生产
permission.produce.hint: 发送、确认和取消消息
permission.consume: 消费
permission.consume.hint: 接收消息、应答和报告失败
permission.subscribe: 订阅
permission.subscribe.hint: 将自己的队列绑定到主题，从而收到该主题的消息
permission.read: 查看
permission.read.hint: 查看配置、统计和消息
permission.read_bodies: 查看消息体
permission.read_bodies.hint: 查看消息体和消息头
permission.operate: 运维
permission.operate.hint: 重发、重新投递、丢弃、裁定、补发、暂停，以及移除发件箱
permission.write_queues: 管理队列
permission.write_queues.hint: 修改队列、主题和生产者
permission.audit: 审计
permission.audit.hint: 查看和导出审计日志
permission.administer: 管理权限
permission.administer.hint: 用户、角色、令牌和审计日志
permission.schedule: 调度
permission.schedule.hint: rmq-schedule 所需的调用
tokens.about: 供程序使用的凭据，只保存其哈希值。使用记录会在 5 秒内显示。
tokens.none: 还没有 API 令牌
tokens.none.hint: 为每个程序单独创建令牌，只授予必需的角色。
token.new: 新建令牌
token.secret: 密钥
token.current_used: 当前密钥最近使用：
token.previous_used: 上一个密钥最近使用：
token.previous_until: 上一个密钥有效期至：
token.end_overlap: 立即停用上一个密钥
token.rotate: 生成新密钥
token.rotate.hint: 当前密钥还可继续使用 24 小时，便于各程序逐个切换。更早的密钥会立即失效。
field.leaked: 当前密钥已泄露
field.leaked.hint: 所有使用它的程序将在 5 秒内被拒绝访问。
flash.overlap_ended: 上一个密钥将在 5 秒内失效。
token.once: 请立即复制令牌
token.once.hint: 它只显示这一次。
audit.about: 谁做了什么，最新的排在最前。要查看批量任务丢弃的每条消息，请按消息 ID 或队列搜索。
audit.queue: 队列或主题
audit.from: 起始时间
audit.to: 截止时间
job.within: 仅限：{{.Patterns}}
audit.none: 没有匹配的记录
audit.none.hint: 各字段须完全一致。

# Outboxes
outboxes.about: 仍在业务数据库中等待转发的消息，数据由各自的中继上报。
outboxes.none: 还没有中继上报
outboxes.none.hint: 中继在 Go 程序中或以 rmq relay 运行后，它的发件箱就会出现在这里。
outbox.state.working: 中继运行中
outbox.state.failing: 转发失败
outbox.state.silent: 失联
outbox.state.stopped: 已停止
outbox.state.unknown: 等待中继上报
relay.status.working: 工作中
relay.status.standing_by: 待命
relay.status.failing: 转发失败
relay.status.stopped: 已停止
relay.status.silent: 失联
outbox.id: ID
outbox.error: 错误
outbox.waiting: 等待中的行
outbox.parked: 搁置的行
outbox.oldest: 最早的行
outbox.oldest.row: "{{.ID}}，发往 {{.Destination}}，已等待 {{.Span}}"
outbox.counted: 统计时间
outbox.counted.never: 还没有中继统计过行数。
outbox.destinations: 目的地
outbox.partial: 你的角色只覆盖此发件箱的部分队列和主题，因此不显示其他行、等待中的行数和中继的错误。
outbox.first: 首条：{{.ID}}
outbox.retried: 中继自动重试
outbox.needs_person: 需人工处理
outbox.needs_person.how: 需人工处理的行会一直搁置。排除原因后在 Go 中调用 Unpark，或调用 Discard 删除该行。也可以在发件箱所在的数据库中执行以下 SQL，全部重试：
outbox.ungrouped: 另有 {{.Count}} 行搁置在较小的分组中。
outbox.relay: 中继
outbox.heard: 最近上报
button.forget: 移除
outbox.forget.title: 移除 {{.Name}}？
outbox.forget.text: 仅在此发件箱已停用时这样做。它的告警会结束，表中剩余的行会原样保留，不会发出。如有中继再次上报，它会重新出现。
flash.outbox_forgotten: 已移除该发件箱。
alert.open_outbox: 查看发件箱
warning.outbox_failing: 发件箱 {{.Outbox}} 的中继无法转发
warning.outbox_failing.hint: 排除原因之前，其中的行会一直等待。中继的日志中也有该错误。
warning.outbox_silent: 发件箱 {{.Outbox}} 的中继已失联
warning.outbox_silent.hint: 请确认中继正在运行并能连上 RMQ。如果此发件箱已停用，运维人员可以将它移除。
warning.outbox_stopped: 发件箱 {{.Outbox}} 的最后一个中继已停止
warning.outbox_stopped.hint: 中继启动之前，其中的行会一直等待。如果此发件箱已停用，运维人员可以将它移除。
warning.outbox_parked: 发件箱 {{.Outbox}} 中有搁置的行
warning.outbox_parked.hint: 这些行的事务已提交，但 RMQ 没有接收消息。键相同的后续行会排在它们后面等待。
warning.outbox_overdue: 发件箱 {{.Outbox}} 中有一行已等待超过 5 分钟
warning.outbox_overdue.hint: 根据最近一次上报，它的消息还没有到达 RMQ。

# Reconciliation
reconcile.about: 用你自己的清单核对某个队列或主题，或核算它在一段时间内的收发是否相符。
reconcile.topic: 或主题
reconcile.from: 起始时间
reconcile.from.hint: 提供清单时，指定时间段还能找出清单中缺少的消息。
reconcile.list: 清单
reconcile.balance: 无：核算该时间段
reconcile.ids: 消息 ID
reconcile.keys: 业务键
reconcile.column: 列
reconcile.column.hint: 清单有多列时，填写表头或列号。
reconcile.file: psql 或电子表格导出的文件
reconcile.entries: 或粘贴清单
reconcile.accept: 以下情况不算差异
reconcile.all: 列出全部结果，而不只是差异
reconcile.download: 下载报告
reconcile.ok: 没有差异。
reconcile.differences:
  other: 有 {{.Count}} 处差异。
reconcile.incomplete: 时间段的起点早于保留期，因此有一部分无法核对。
reconcile.nothing_purged: 没有消息被清理过。
reconcile.kept_from: 保留期止于 {{.Time}}。更早的消息可能已被清理。
reconcile.done_on_broker: 在 {{.Queues}} 中，“已完成”只表示 RabbitMQ 已接收消息。
reconcile.accepted: 已接收
reconcile.listed: 清单条数
reconcile.repeated: 重复的行
reconcile.empty: 空行（可能是 NULL）
reconcile.unlisted: 不在清单中
reconcile.no_period: 未指定时间段，因此未核对
reconcile.total: 合计
reconcile.no_queue: 无队列
reconcile.entry: ID 或业务键
reconcile.fate: 结果
reconcile.messages:
  other: "{{.Count}} 条消息"
reconcile.more: 这里只显示前 {{.Count}} 条，下载的报告包含全部。
fate.done: 已完成
fate.on_its_way: 处理中
fate.dead: 死信
fate.discarded: 已丢弃
fate.cancelled: 已取消
fate.unknown: 未知
fate.possibly_purged: 可能已清理

# The API reference
reference.about: JSON API 的全部接口，说明文字为英文。供工具使用的版本在
reference.calling: 如何调用
reference.calling.text: 请求体为 JSON，并以 API 令牌作为 Bearer 令牌。指定了消息 ID 的调用可以安全地重复。列表是分页的：把 next_cursor 作为 cursor 传入，直到它为空。
reference.errors: 只有错误码为 UNAVAILABLE 的错误值得重试。错误的格式为
reference.objects: 对象
reference.public: 无需令牌。
reference.parameters: 参数
reference.body: 请求：
reference.reply: 响应：
reference.no_reply: 响应没有正文。
reference.required: 必填
